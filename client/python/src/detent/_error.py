import grpc


class Error(Exception):
    """A node's refusal, or the failure to reach one."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


def from_grpc(error: grpc.RpcError) -> Error:
    return Error(error.code(), error.details() or "")
