"""An emulator of V8."""
