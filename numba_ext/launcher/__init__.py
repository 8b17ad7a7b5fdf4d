"""Devices, queues, packing arguments, submitting, and reporting what a kernel sends back."""

from numba_ext.launcher.discovery import offer_default_device

offer_default_device()
