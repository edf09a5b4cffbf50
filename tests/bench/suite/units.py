def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1000:.{3 if value >= 0.01 else 2}g} ms"


def mebibytes(value: int) -> str:
    return f"{value / 2**20:.0f} MiB"
