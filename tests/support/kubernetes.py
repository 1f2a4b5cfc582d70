"""What Kubernetes does to a pod."""


def service_links(prefix):
    """The variables that it adds for a Service with a port named http-alt."""
    variables = {
        "SERVICE_HOST": "10.0.0.7",
        "SERVICE_PORT": "8080",
        "SERVICE_PORT_HTTP_ALT": "8080",
        "PORT": "tcp://10.0.0.7:8080",
        "PORT_8080_TCP": "tcp://10.0.0.7:8080",
        "PORT_8080_TCP_PROTO": "tcp",
        "PORT_8080_TCP_PORT": "8080",
        "PORT_8080_TCP_ADDR": "10.0.0.7",
    }
    return {f"{prefix}_{name}": value for name, value in variables.items()}
