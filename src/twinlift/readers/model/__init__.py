"""URDF and MJCF models, as plain data. Only `robot` can be imported without MuJoCo."""
