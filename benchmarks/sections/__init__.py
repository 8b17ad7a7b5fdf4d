"""The measurements. Apart from `kernels`, each takes the settings and yields figures."""
