"""The arrays of other libraries, and the devices that they are on."""
