"""How each TF op becomes HLO: the registry, the kernel's context, and a module for each family."""
