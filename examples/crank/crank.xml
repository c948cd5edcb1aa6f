<!-- A flapper whose one motor turns two meshing gears. A rod from each gear rocks one wing.
     MuJoCo's axes: x forward, y left, z up. Lengths are in metres. -->
<mujoco model="crank">
  <default>
    <joint axis="0 0 1"/>
    <geom contype="0" conaffinity="0"/>
    <default class="gear"><geom type="cylinder" size="0.01075 0.0003" mass="0.00025"/></default>
    <default class="rod"><geom type="capsule" size="0.0003" mass="0.00002"/></default>
    <default class="wing"><geom type="box" size="0.00002 0.035 0.01" mass="0.00004"/></default>
  </default>

  <worldbody>
    <body name="frame">
      <freejoint/>
      <geom type="box" size="0.014 0.004 0.008" pos="-0.008 0 -0.01" mass="0.006"/>

      <body name="left_gear" pos="-0.016 0.01075 0">
        <joint name="left_crank"/>
        <geom class="gear"/>
        <body name="left_rod" pos="0.0009494 0.0036795 0.001">
          <joint name="left_pin"/>
          <geom class="rod" fromto="0 0 0 0.0150506 -0.0054295 0"/>
        </body>
      </body>
      <body name="left_rocker" pos="0 0.014 0.001">
        <joint name="left_stroke"/>
        <geom class="rod" fromto="0 -0.005 0 0 0.01 0" mass="0.00008"/>
        <body name="left_wing">
          <joint name="left_feather" axis="0 1 0" range="-45 45" stiffness="2e-7"/>
          <geom class="wing" pos="0 0.035 -0.01"/>
        </body>
      </body>

      <body name="right_gear" pos="-0.016 -0.01075 0">
        <joint name="right_crank"/>
        <geom class="gear"/>
        <body name="right_rod" pos="0.0009494 -0.0036795 0.001">
          <joint name="right_pin"/>
          <geom class="rod" fromto="0 0 0 0.0150506 0.0054295 0"/>
        </body>
      </body>
      <body name="right_rocker" pos="0 -0.014 0.001">
        <joint name="right_stroke"/>
        <geom class="rod" fromto="0 0.005 0 0 -0.01 0" mass="0.00008"/>
        <body name="right_wing">
          <joint name="right_feather" axis="0 1 0" range="-45 45" stiffness="2e-7"/>
          <geom class="wing" pos="0 -0.035 -0.01"/>
        </body>
      </body>
    </body>
  </worldbody>

  <equality>
    <joint joint1="right_crank" joint2="left_crank" polycoef="0 -1 0 0 0"/>
    <connect body1="left_rod" body2="left_rocker" anchor="0.0150506 -0.0054295 0"/>
    <connect body1="right_rod" body2="right_rocker" anchor="0.0150506 0.0054295 0"/>
  </equality>
</mujoco>
