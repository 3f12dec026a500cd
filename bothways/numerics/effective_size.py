"""The effective sample size of a mean, for many quantities at once (Geyer, 1992; Vehtari and others, 2021)."""

import numpy as np

from bothways.arrays import Floats

_FIRST_LAGS = 12  # most chains have forgotten by then, and so few are cheaper one by one than by a Fourier transform


def split(draws: Floats) -> Floats:
    """(quantity, chain, step) -> (quantity, step, half of a chain). A lag is then a shift of one flat vector."""
    count, chains, steps = draws.shape
    half = steps // 2
    halves = np.empty((count, half, 2 * chains), draws.dtype)
    halves[:, :, :chains] = draws[:, :, :half].transpose(0, 2, 1)
    halves[:, :, chains:] = draws[:, :, steps - half :].transpose(0, 2, 1)
    return halves


def effective_size(halves: Floats) -> Floats:
    """Of `split` draws. Those that never vary count in full."""
    count, steps, chains = halves.shape
    if steps < 2:
        return np.full(count, np.nan)
    values = np.subtract(halves, halves[:, :1, :1], dtype=float)
    means = np.ones(steps) @ values / steps
    values -= means[:, None]
    between = means.var(axis=1, ddof=1)
    with np.errstate(all="ignore"):
        time, has_ended = _autocorrelation_time(_first_autocovariances(values), between, steps)
        if len(slow := np.flatnonzero(~has_ended)):
            time[slow] = _autocorrelation_time(_autocovariances(values[slow]), between[slow], steps)[0]
    size = steps * chains
    sizes = size / np.maximum(time, 1 / np.log10(size))  # the floor is for antithetic chains
    for quantity in np.flatnonzero(between == 0):
        if not values[quantity].any():
            sizes[quantity] = size
    return sizes


def _first_autocovariances(centred: Floats) -> Floats:
    """(quantity, lag), averaged over the chains."""
    count, steps, chains = centred.shape
    size = steps * chains
    flat = centred.reshape(count, size)
    shifts = range(0, min(_FIRST_LAGS, steps) * chains, chains)
    return np.column_stack([np.vecdot(flat[:, shift:], flat[:, : size - shift]) for shift in shifts]) / size


def _autocovariances(centred: Floats) -> Floats:
    """At every lag."""
    _, steps, chains = centred.shape
    length = 1 << (2 * steps - 1).bit_length()
    spectra = np.fft.rfft(centred, length, axis=1)
    return np.fft.irfft(np.vecdot(spectra, spectra).real, length)[:, :steps] / (steps * chains)


def _autocorrelation_time(autocovariances: Floats, between: Floats, steps: int) -> tuple[Floats, np.ndarray]:
    """Geyer's initial monotone sequence, and whether it ended within these lags.

    Autocorrelations are summed in pairs, each held below those before it, up to the first pair that is not positive.
    """
    variance = autocovariances[:, :1]
    rho = 1 - (variance * steps / (steps - 1) - autocovariances) / (variance + between[:, None])
    rho[:, 0] = 1
    most = max((steps - 1) // 2, 1)
    count = min(rho.shape[1] // 2, most)
    even = rho[:, : 2 * count : 2]
    pairs = even + rho[:, 1 : 2 * count : 2]
    is_end = ~(pairs > 0)
    has_ended = is_end.any(axis=1) | (count == most)
    is_end[:, -1] = True
    end = np.arange(len(rho)), is_end.argmax(axis=1)
    summed = np.where(is_end.cumsum(axis=1) == 0, np.minimum.accumulate(pairs, axis=1), 0).sum(axis=1)
    last = np.where(pairs[end] >= 0, even[end], np.maximum(even[end], 0))
    return np.where(np.isnan(pairs[end]), np.nan, 2 * summed - 1 + last), has_ended
