"""OpenMM simulates a box of water, with a cut-off and with particle-mesh Ewald."""

from functools import partial

import openmm
from harness import ON_GPU, measure, report
from openmm import app, unit

SIDE_NM, STEPS = (6.2, 200) if ON_GPU else (3.0, 5)


def advance(context: openmm.Context) -> None:
    context.getIntegrator().step(STEPS)
    context.getState(getPositions=True)


field = app.ForceField("tip3p.xml")
box = app.Modeller(app.Topology(), [])
box.addSolvent(field, boxSize=openmm.Vec3(SIDE_NM, SIDE_NM, SIDE_NM) * unit.nanometer)
for name, method in [("cutoff", app.CutoffPeriodic), ("pme", app.PME)]:
    system = field.createSystem(box.topology, nonbondedMethod=method, nonbondedCutoff=0.9 * unit.nanometer)
    integrator = openmm.LangevinMiddleIntegrator(300 * unit.kelvin, 1 / unit.picosecond, 1 * unit.femtosecond)
    platform = openmm.Platform.getPlatformByName("OpenCL")
    context = openmm.Context(system, integrator, platform, {"OpenCLPlatformIndex": "0", "DeviceIndex": "0"})
    context.setPositions(box.positions)
    forces = context.getState(getForces=True).getForces(asNumpy=True)
    report(name, measure(partial(advance, context)), forces / forces.unit, 1e-3)
