"""Default `fit_energy` on models with exact answers: seconds, memory, and the distance from exact maximum likelihood.

    python benchmarks/energy_scaling.py [DEVICE]

Each model has 2,000 rows and starts at zero. Imports are not timed. The 16 x 16 grid's Hessian is too large for
autograd, so it is found by differences of the exact gradient, and the maximum by one Newton step from the fit.
"""

import resource
import sys
import time
from functools import partial

import pandas as pd
import torch

import fml
from fml.data.exact_models import instance

ROWS = 2000
MODELS = [("ising", 8), ("potts", 6), ("non-negative", 20), ("non-negative", 70), ("von-mises", 10), ("von-mises", 70)]
MODELS += [("bingham", 10), ("bingham", 30), ("ising", 16)]


def measure(kind: str, size: int, device: str) -> dict[str, object]:
    model, theta = truth = instance(kind, size)
    rows, start = truth.sample(ROWS, 0), time.perf_counter()
    fit = fml.fit_energy(model, rows, domain=model.domain, device=device, random_state=0, progress=False)
    fitted, log_z = time.perf_counter(), fit.log_partition.value
    times = {"fit_seconds": fitted - start, "log_z_seconds": time.perf_counter() - fitted}
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    found, errors = model.cpu().theta.detach().double(), fit.standard_errors["theta"].cpu()
    if len(theta) > 500:
        gradient = partial(torch.autograd.functional.jacobian, model.log_partition)
        here, nudges = gradient(found), 1e-6 * torch.eye(len(theta), dtype=torch.float64)
        inverse = torch.stack([(gradient(found + nudge) - here) / 1e-6 for nudge in nudges]).inverse()
        exact = found + inverse @ (model.statistics(rows.double()).mean(0) - here)
        exact_errors = (inverse.diagonal() / ROWS).sqrt()
    else:
        exact = model.maximum_likelihood(rows, theta)
        exact_errors = (model.information(exact).inverse().diagonal() / ROWS).sqrt()
    return {"model": kind, "columns": rows.shape[1], "parameters": len(theta), **times, "peak_mb": memory} | {
        "worst_distance_in_errors": float(((found - exact) / errors).abs().max()),
        "worst_error_of_errors": float((errors / exact_errors - 1).abs().max()),
        "log_z_error": abs(log_z - float(model.log_partition(found))),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
    measure("ising", 2, device)  # Keeps late imports off the clock.
    print(pd.DataFrame(measure(*model, device) for model in MODELS).round(3).to_string(index=False))
