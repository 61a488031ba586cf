"""All that depends on the device."""
