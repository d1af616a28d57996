"""The parts of t2x-doctor that need no TensorFlow. `t2x.server.inspection` examines folders."""
