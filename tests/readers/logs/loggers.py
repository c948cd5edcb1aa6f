"""A known flight, written in each logger's format from that format's specification.

Each writer takes a `Motion` in Twinlift's axes, and turns it into its own by plain geometry.
"""

import struct
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

BOOT = 40.0
"""What each logger's clock reads as the flight begins."""
FLU = np.array([[1, 0, 0], [0, -1, 0], [0, 0, -1]])
"""Forward, left and up, as rows in forward-right-down axes."""
Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


@dataclass
class Motion:
    time: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    attitude: Rotation
    rate: np.ndarray
    pulses: np.ndarray

    @staticmethod
    def of(flight, pulses=None):
        def stack(name, components):
            return np.column_stack([flight[f"{name}.{c}"] for c in components])

        ned, time = ("north", "east", "down"), flight["time"]
        pulses = np.full((len(time), 2), 1500.0) if pulses is None else pulses
        turned = Rotation.from_quat(stack("attitude", "xyzw"))
        place, speed = stack("position", ned), stack("velocity", ned)
        return Motion(time, place, speed, turned, stack("rate", "xyz"), pulses)

    @property
    def micros(self):
        return np.rint(1e6 * (self.time + BOOT)).astype(int)

    def seen_in(self, axes):
        """The positions and attitudes, for a world and a body that both have these axes."""
        return self.position @ axes.T, Rotation.from_matrix(
            axes @ self.attitude.as_matrix() @ axes.T
        )


def ulog(path, motion):
    """Topics at different rates, as the ULog file format of PX4's guide lays them out."""

    def message(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    count, rows = motion.pulses.shape[1], len(motion.time)
    local = "".join(f"float {name};" for name in ("x", "y", "z", "vx", "vy", "vz"))
    topics = [
        ("vehicle_attitude", "float[4] q;", motion.attitude.as_quat(True, scalar_first=True), 2),
        ("vehicle_angular_velocity", "float[3] xyz;", motion.rate, 1),
        ("vehicle_local_position", local, np.hstack([motion.position, motion.velocity]), 5),
        ("actuator_outputs", f"float[{count}] output;", motion.pulses, 1),
        ("battery_status", "float voltage_v;float current_a;", np.tile([16.2, -1], (rows, 1)), 50),
    ]
    data = [b"ULog\x01\x12\x35\x01" + struct.pack("<Q", 0)]
    data += [message("F", f"{n}:uint64_t timestamp;{f}".encode()) for n, f, *_ in topics]
    data += [message("A", struct.pack("<BH", 0, i) + t[0].encode()) for i, t in enumerate(topics)]
    for row, micros in enumerate(motion.micros):
        for i, (*_, values, stride) in enumerate(topics):
            if row % stride == 0:
                body = struct.pack("<HQ", i, micros) + values[row].astype("<f4").tobytes()
                data.append(message("D", body))
    path.write_bytes(b"".join(data))
    return path


def dataflash(path, motion, tailsitter=False):
    """With a second gyro and a second filter core that read nonsense."""
    count, codes = (
        motion.pulses.shape[1],
        str.maketrans({"c": "h", "C": "H", "N": "16s", "Z": "64s"}),
    )
    layouts = {
        "PARM": ("QNf", "TimeUS,Name,Value"),
        "UNIT": ("QbZ", "TimeUS,Id,Label"),
        "MULT": ("Qbd", "TimeUS,Id,Mult"),
        "FMTU": ("QBNN", "TimeUS,FmtType,UnitIds,MultIds"),
        "ATT": ("QccC", "TimeUS,Roll,Pitch,Yaw"),
        "IMU": ("QBfff", "TimeUS,I,GyrX,GyrY,GyrZ"),
        "XKF1": ("QBccCffffff", "TimeUS,C,Roll,Pitch,Yaw,VN,VE,VD,PN,PE,PD"),
        "RCOU": ("Q" + "H" * count, ",".join(["TimeUS", *(f"C{i + 1}" for i in range(count))])),
    }

    def message(name, *values):
        body = struct.pack("<" + layouts[name][0].translate(codes), *values)
        return bytes([0xA3, 0x95, list(layouts).index(name) + 1]) + body

    def describe(number, length, *texts):
        return b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, length, *map(str.encode, texts))

    data = [describe(128, 89, "FMT", "BBnNZ", "Type,Length,Name,Format,Columns")]
    for number, (name, (form, columns)) in enumerate(layouts.items(), 1):
        length = 3 + struct.calcsize("<" + form.translate(codes))
        data.append(describe(number, length, name, form, columns))
    data.append(message("PARM", 1, b"Q_TAILSIT_ENABLE", tailsitter))
    data += [message("UNIT", 1, ord("d"), b"deg"), message("UNIT", 1, ord("s"), b"s")]
    data.append(message("MULT", 1, ord("F"), float(np.float32(1e-6))))
    data.append(message("FMTU", 1, list(layouts).index("ATT") + 1, b"sddd", b"FBBB"))
    centidegrees = np.rint(100 * motion.attitude.as_euler("ZYX", degrees=True)).astype(int)
    for row, micros in enumerate(motion.micros):
        yaw, pitch, roll = centidegrees[row]
        state = roll, pitch, yaw % 36000, *motion.velocity[row], *motion.position[row]
        data += [message("IMU", micros, 0, *motion.rate[row]), message("IMU", micros, 1, 9, 9, 9)]
        data.append(message("RCOU", micros, *np.rint(motion.pulses[row]).astype(int)))
        if row % 4 == 0:
            data.append(message("ATT", micros, roll, pitch - 9000 * tailsitter, yaw % 36000))
            data += [message("XKF1", micros, 0, *state), message("XKF1", micros, 1, *[7] * 9)]
    path.write_bytes(b"".join(data))
    return path


def _blackbox_fields(motion, gyro_steps):
    gyro = np.degrees(motion.rate @ FLU.T) * gyro_steps
    gravity = motion.attitude.inv().apply([0, 0, -2048]) @ FLU.T
    quaternion = motion.seen_in(FLU)[1].as_quat(True)[:, :3] * 0x7FFF
    dshot = 48 + (motion.pulses - 1000) * 1.999
    arrays = {"gyroADC": gyro, "accSmooth": gravity, "imuQuaternion": quaternion, "motor": dshot}
    fields = {"loopIteration": np.arange(len(gyro)), "time": motion.micros}
    fields["vbatLatest"] = np.full(len(gyro), 1620)
    fields |= {f"{n}[{i}]": column for n, v in arrays.items() for i, column in enumerate(v.T)}
    return list(fields), np.rint(np.column_stack([*fields.values()])).astype(int)


def blackbox_bytes(motion):
    """Key frames, and between them differences from the frame before, as zigzag variable bytes."""
    names, rows = _blackbox_fields(motion, 10)
    header = {
        "Product": "Blackbox flight data recorder by Nicholas Sherlock",
        "Data version": 2,
        "I interval": 16,
        "P interval": 1,
        "Field I name": ",".join(names),
        **{f"Field {k}": ",".join(v * len(names)) for k, v in _BLACKBOX_CODING.items()},
        "Firmware revision": "Betaflight 4.5.1 (77d01ba3b) STM32F405",
        "gyro_scale": "0x3f800000",
        "blackbox_high_resolution": 1,
        "acc_1G": 2048,
        "motorOutput": "158,2047",
    }
    data = bytearray("".join(f"H {k}:{v}\n" for k, v in header.items()).encode())
    for index, row in enumerate(rows):
        data += b"P" if index % 16 else b"I"
        for value in (row - rows[index - 1] if index % 16 else row).tolist():
            value = 2 * value if value >= 0 else -2 * value - 1
            while value > 127:
                data.append(value & 127 | 128)
                value >>= 7
            data.append(value)
    return bytes(data) + b"E\xffEnd of log\0"


_BLACKBOX_CODING = {"I signed": "1", "I predictor": "0", "I encoding": "0"}
_BLACKBOX_CODING |= {"P predictor": "1", "P encoding": "0"}


def blackbox(path, motion):
    path.write_bytes(blackbox_bytes(motion))
    return path


def _text(path, header, rows, delimiter=","):
    lines = (delimiter.join("" if v != v else f"{v:.10g}" for v in row) for row in rows)
    path.write_text("\n".join([*header, *lines, ""]), encoding="utf-8")
    return path


def blackbox_viewer(path, motion):
    names, rows = _blackbox_fields(motion, 10)
    header = ['"Product","Blackbox flight data recorder by Nicholas Sherlock"', '"firmwareType",3']
    header += ['"firmwareVersion","4.5.1"', '"gyroScale",1.7453292519943295e-8', '"acc_1G",2048']
    header += ['"motorOutput","158,2047"', '"rollPID","45,80,40"', '"blackbox_high_resolution",1']
    return _text(path, [*header, ",".join(f'"{name}"' for name in names)], rows)


def blackbox_decode(path, motion):
    """As with `--unit-rotation rad/s --unit-acceleration g`."""
    names, rows = _blackbox_fields(motion, 1000)
    units = {"time": ("us", 1), "vbatLatest": ("V", 0.01), "accSmooth": ("g", 1 / 2048)}
    units["gyroADC"] = "rad/s", np.radians(1e-3)
    found = [units.get(name.partition("[")[0], ("", 1)) for name in names]
    header = ", ".join(f"{n} ({u})" if u else n for n, (u, _) in zip(names, found, strict=True))
    return _text(path, [header], rows * [size for _, size in found], ", ")


def motive(path, motion, rotation="Quaternion", axes=Y_UP, bodies=("craft",)):
    """In millimetres, with a marker after the bodies, and three frames lost."""
    place, turned = motion.seen_in(axes)
    if rotation == "Quaternion":
        angles, labels = turned.as_quat(True), "XYZW"
    else:
        angles = turned.as_euler(rotation, degrees=True)[:, np.argsort(list(rotation))]
        labels = "XYZ"
    own = [*(("Rotation", a) for a in labels), *(("Position", a) for a in "XYZ")]
    own.append(("Mean Marker Error", ""))
    columns = [("Rigid Body", name, "1", *rest) for name in bodies for rest in own]
    columns += [("Marker", "craft:Marker1", "7", "Position", axis) for axis in "XYZ"]
    starts = [",Type", ",Name", ",ID", ",", "Frame,Time (Seconds)"]
    header = [f"Format Version,1.23,Take Name,a,Rotation Type,{rotation},Length Units,Millimeters"]
    header += ["", *map(",".join, zip(starts, *columns, strict=True))]
    body = np.column_stack([angles, 1e3 * place, 0 * motion.time + 0.2])
    values = np.hstack([*(body * (name == "craft") for name in bodies), 1e3 * place + 30])
    values[5:8] = np.nan
    return _text(path, header, np.column_stack([np.arange(len(body)), motion.time + BOOT, values]))


def vicon(path, motion, quaternion=False, nexus=False):
    """Tracker's Objects, or Nexus's Segments in degrees between two other tables."""
    place, turned = motion.seen_in(FLU)
    rate, unit = round(1 / np.diff(motion.time).mean()), "deg" if nexus else "rad"
    angles = turned.as_quat(True) if quaternion else turned.as_rotvec(degrees=nexus)
    names, units = ("RX,RY,RZ,RW", ",,,") if quaternion else ("RX,RY,RZ", ",".join([unit] * 3))
    header = ["Segments" if nexus else "Objects", str(rate), ",,Global Angle craft:craft,,,,,,"]
    header += [f"Frame,Sub Frame,{names},TX,TY,TZ", f",,{units},mm,mm,mm"]
    frames = np.rint((motion.time + BOOT) * rate) + 1
    _text(path, header, np.column_stack([frames, 0 * frames, angles, 1e3 * place]))
    if nexus:
        before = "Devices\n1000\n,,Plate - Force,\nFrame,Sub Frame,Fz\n,,N\n1,0,2.5\n1,1,2.6\n\n"
        after = "\nTrajectories\n100\n,,craft:a,,\nFrame,Sub Frame,X,Y,Z\n,,mm,mm,mm\n1,0,1,2,3\n"
        path.write_text(before + path.read_text() + after)
    return path
