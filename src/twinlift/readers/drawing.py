"""The one closed outline in an SVG, DXF or STL file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.errors import InputError, optional
from twinlift.kernel import Array
from twinlift.readers.formats import reading
from twinlift.units import INCH

MOST_FACES = 500_000
_PER_CURVE = 128
_JOINED = 1e-4
"""Ends this near, as a share of the drawing's size, are one point."""
_DETAIL = 0.03
"""A closed shape with less than this share of the outline's area is a hole or a mark."""
_PIXELS_PER_INCH = 96


def read_drawing(path: Path) -> tuple[Array, float | None]:
    """The corners as rows of x, y and z, and the file's unit in metres if it states one."""
    with reading(path.suffix[1:].upper(), path):
        return READERS[path.suffix.lower()](path)


def _svg(path: Path) -> tuple[Array, float | None]:
    """Read an SVG outline in its user units, with y up the page."""
    svg = optional("svgelements", "cad")
    page = svg.SVG.parse(str(path), ppi=_PIXELS_PER_INCH, on_error="raise")
    shapes = [each for each in page.elements() if isinstance(each, svg.Shape)]
    strokes = []
    for shape in (each for each in shapes if each.values.get("visibility") != "hidden"):
        for part in abs(svg.Path(shape)).as_subpaths():
            drawn = [segment for segment in part.segments() if not isinstance(segment, svg.Move)]
            along = [
                np.linspace(0, 1, 2 if isinstance(s, svg.Linear) else _PER_CURVE) for s in drawn
            ]
            if drawn:
                strokes.append(np.vstack([s.npoint(t) for s, t in zip(drawn, along, strict=True)]))
    pixels = svg.Matrix(page.viewbox_transform).value_scale_x()
    # A size in pixels says nothing of the real wing's.
    sized = svg.Length(page.values.get("width", "1")).units in ("mm", "cm", "in", "pt", "pc")
    corners = _flat(_outline([stroke / pixels for stroke in strokes]) * (1, -1))
    return corners, pixels * INCH / _PIXELS_PER_INCH if sized else None


def _dxf(path: Path) -> tuple[Array, float | None]:
    ezdxf, paths = optional("ezdxf", "cad"), optional("ezdxf.path", "cad")
    document = ezdxf.readfile(path)
    hidden = {layer.dxf.name for layer in document.layers if layer.is_off() or layer.is_frozen()}
    kinds = "LINE ARC CIRCLE ELLIPSE SPLINE LWPOLYLINE POLYLINE"
    placed = document.modelspace().query(f"{kinds} INSERT")
    strokes = [
        np.array([(point.x, point.y) for point in curve.flattening(np.inf, _PER_CURVE)])
        for entity in optional("ezdxf.disassemble", "cad").recursive_decompose(placed)
        if entity.dxftype() in kinds.split() and entity.dxf.layer not in hidden
        if len(curve := paths.make_path(entity, segments=16))
    ]
    units = optional("ezdxf.units", "cad")
    size = units.conversion_factor(document.units, units.M) if document.units else None
    return _flat(_outline(strokes)), size


def _stl(path: Path) -> tuple[Array, None]:
    """The projection of the mesh along the axis in which it is thinnest."""
    shapely = optional("shapely", "cad")
    triangles = optional("trimesh", "cad").load_mesh(path, file_type="stl").triangles
    if not 0 < len(triangles) <= MOST_FACES:
        raise InputError(f"it has {len(triangles):,} triangles, and needs 1 to {MOST_FACES:,}")
    extents = np.ptp(triangles, axis=(0, 1))
    normal, across, _ = extents.argsort()
    if extents[normal] > extents[across] / 4:
        raise InputError(
            "the wing does not lie flat along two axes. Align it with them, and export it alone"
        )
    faces = shapely.polygons(np.delete(triangles, normal, axis=2))
    shadow = shapely.union_all(faces[shapely.area(faces) > 1e-12 * extents[across] ** 2])
    return np.insert(_largest(_borders(shadow)), normal, 0.0, axis=1), None


READERS = {".svg": _svg, ".dxf": _dxf, ".stl": _stl}


def _flat(corners: Array) -> Array:
    return np.insert(corners, 2, 0.0, axis=1)


def _borders(regions: Any) -> list[Array]:
    return [
        np.array(each.exterior.coords) for each in optional("shapely", "cad").get_parts(regions)
    ]


def _outline(strokes: Sequence[Array]) -> Array:
    """The closed shape that these lines draw, in any order. Veins and spars are ignored."""
    from scipy.spatial import KDTree

    if not strokes:
        raise InputError("it has no lines or curves. Convert text and images to paths")
    shapely, size = optional("shapely", "cad"), np.ptp(np.vstack(strokes), axis=0).max()
    ends = np.vstack([stroke[[0, -1]] for stroke in strokes])
    nodes = np.array([min(near) for near in KDTree(ends).query_ball_point(ends, _JOINED * size)])
    lines = {
        shapely.normalize(shapely.LineString([ends[first], *stroke[1:-1], ends[last]]))
        for stroke, (first, last) in zip(strokes, nodes.reshape(-1, 2), strict=True)
    }
    rings = [line for line in lines if line.is_closed]
    faces, _, _, crossed = shapely.polygonize_full([line for line in lines if not line.is_closed])
    loops = [np.array(ring.coords) for ring in (*rings, *crossed.geoms)]
    loops += _borders(shapely.union_all(faces.geoms)) if faces.geoms else []
    if not any(np.ptp(loop, axis=0).max() > size / 2 for loop in loops):
        loose = ends[np.bincount(nodes)[nodes] == 1][:2]
        where = " and ".join(f"({x:.4g}, {y:.4g})" for x, y in loose) or "a corner"
        raise InputError(f"the outline is open, at {where}. Join its ends, and draw nothing else")
    return _largest(loops)


def _largest(loops: Sequence[Array]) -> Array:
    shapely = optional("shapely", "cad")
    areas = np.array([shapely.MultiPoint(loop).convex_hull.area for loop in loops])
    if (count := (areas > _DETAIL * areas.max()).sum()) > 1:
        raise InputError(f"it holds {count} separate closed shapes. Keep only one wing's outline")
    return loops[int(areas.argmax())]
