"""Any image or Linux command on several vCPUs, which a QEMU plugin interleaves from a seed."""
