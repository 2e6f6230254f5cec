from hypothesis import HealthCheck, settings

# The first example includes compilation time, so there is no deadline.
settings.register_profile(
    "deterministic", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("deterministic")
