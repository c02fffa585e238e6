# The linker's --as-needed keeps it out of the other programs.
MORE_PACKAGES += libtracefs
