"""The limits that a kernel may have although it is right on ordinary inputs."""

CAVEATS = {
    "over-read": "reads outside A or B",
    "alignment": "fails on pointers that are aligned only to the element",
    "range": "overflows, or loses accuracy, on values that are large or that span many decades",
    "subnormals": "flushes subnormal inputs",
    "non-finite": "loses an infinity or NaN, or carries one to other elements or to a later call",
    "state": "leaves the caller's floating-point state changed",
}
