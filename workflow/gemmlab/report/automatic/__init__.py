"""The figures that each experiment gets unasked. `choice` picks them, and each says what to paint."""
