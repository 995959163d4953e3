import copy
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message

from detent import v1
from detent._caller import Caller, Deadlines, Headers
from detent._cluster import Cluster, namespace_or_default
from detent._credentials import Credentials

_Fields = ParamSpec("_Fields")
_Response = TypeVar("_Response", bound=Message)


class _Method(Generic[_Fields, _Response]):
    """A method of Client whose keyword arguments are the fields of an RPC's request."""

    def __init__(self, request: Callable[_Fields, Message], response: type[_Response]) -> None:
        self._request = request
        self._response = response

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name.title().replace("_", "")

    def __get__(self, client: "Client", owner: type) -> Callable[_Fields, _Response]:
        def call(*args: _Fields.args, **fields: _Fields.kwargs) -> _Response:
            response: _Response = self._response()
            response.ParseFromString(client._call(self._name, self._request(*args, **fields)))
            return response

        call.__doc__ = f"Calls detent.v1.Scheduler/{self._name}. Takes the request's fields."
        return call


class Client:
    """One method for each RPC of the Scheduler service; scheduler.proto says what they do.

    A call fills in `namespace` and a random `request_id` where they are empty, and moves on to the
    next server when one is down or frozen. It raises `Error` if it fails. After UNAVAILABLE or
    DEADLINE_EXCEEDED a change may or may not be stored: set `request_id` yourself to be able to
    repeat it safely. Threads may share a client.
    """

    def __init__(
        self,
        servers: str | Sequence[str] = (),
        *,
        namespace: str = "",
        credentials: Credentials = Credentials(),
        deadline: float = 30,
        try_deadline: float = 3,
        first_contact_deadline: float = 1,
    ) -> None:
        """Connects at the first call. Raises ValueError if an option is malformed."""
        if deadline <= 0 or try_deadline <= 0:
            raise ValueError("deadline and try_deadline are seconds, and must be above 0")
        deadlines = Deadlines(deadline, try_deadline, first_contact_deadline)
        self._caller = Caller(Cluster(servers, credentials), deadlines)
        self._namespace = namespace_or_default(namespace)
        self._headers: Headers = []

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connection once the calls under way have ended. A later call opens another."""
        self._caller.close()

    def traced(self, traceparent: str) -> "Client":
        """A client on the same connection whose calls carry this W3C `traceparent` header."""
        client = copy.copy(self)
        # A node ignores a malformed one, but gRPC would refuse to send some.
        sendable = traceparent and traceparent.isascii() and traceparent.isprintable()
        client._headers = [("traceparent", traceparent)] if sendable else []
        return client

    def watch_fired(
        self, request: v1.WatchFiredRequest | None = None
    ) -> Iterator[v1.WatchFiredResponse]:
        """Yields events once each and in order, across broken connections.

        A response may hold only a cursor, as the first does.
        """
        own = v1.WatchFiredRequest(namespace=self._namespace)
        if request is not None:
            own.MergeFrom(request)
        return self._caller.watch(own)

    def _call(self, method: str, request: Any) -> bytes:
        members = request.requests if isinstance(request, v1.BatchScheduleJobsRequest) else []
        if not request.namespace:
            request.namespace = (members and members[0].namespace) or self._namespace
        for member in members:
            member.namespace = member.namespace or request.namespace
        if getattr(request, "request_id", None) == "":
            # The time comes first, so that new ids lie together in the database's index.
            request.request_id = f"{time.time_ns() // 1_000_000:012x}{secrets.token_hex(10)}"
        return self._caller.call(method, request.SerializeToString(), self._headers)

    schedule_job = _Method(v1.ScheduleJobRequest, v1.ScheduleJobResponse)
    batch_schedule_jobs = _Method(v1.BatchScheduleJobsRequest, v1.BatchScheduleJobsResponse)
    add_job = _Method(v1.AddJobRequest, v1.Job)
    get_job = _Method(v1.GetJobRequest, v1.Job)
    list_jobs = _Method(v1.ListJobsRequest, v1.ListJobsResponse)
    delete_job = _Method(v1.DeleteJobRequest, Empty)
    trigger_job = _Method(v1.TriggerJobRequest, v1.FireRecord)
    add_trigger = _Method(v1.AddTriggerRequest, v1.Trigger)
    get_trigger = _Method(v1.GetTriggerRequest, v1.Trigger)
    list_triggers = _Method(v1.ListTriggersRequest, v1.ListTriggersResponse)
    reschedule_trigger = _Method(v1.RescheduleTriggerRequest, v1.Trigger)
    unschedule_trigger = _Method(v1.UnscheduleTriggerRequest, v1.UnscheduleTriggerResponse)
    reset_trigger = _Method(v1.ResetTriggerRequest, v1.Trigger)
    pause_trigger = _Method(v1.PauseTriggerRequest, v1.Trigger)
    resume_trigger = _Method(v1.ResumeTriggerRequest, v1.Trigger)
    pause_job = _Method(v1.PauseJobRequest, v1.Job)
    resume_job = _Method(v1.ResumeJobRequest, v1.Job)
    pause_group = _Method(v1.PauseGroupRequest, v1.Pause)
    resume_group = _Method(v1.ResumeGroupRequest, v1.ResumeGroupResponse)
    pause_namespace = _Method(v1.PauseNamespaceRequest, v1.Pause)
    resume_namespace = _Method(v1.ResumeNamespaceRequest, v1.ResumeNamespaceResponse)
    list_pauses = _Method(v1.ListPausesRequest, v1.ListPausesResponse)
    preview_schedule = _Method(v1.PreviewScheduleRequest, v1.PreviewScheduleResponse)
    list_fired = _Method(v1.ListFiredRequest, v1.ListFiredResponse)
    cancel_fire = _Method(v1.CancelFireRequest, v1.FireRecord)
    retry_fire = _Method(v1.RetryFireRequest, v1.FireRecord)
    put_calendar = _Method(v1.PutCalendarRequest, v1.Calendar)
    get_calendar = _Method(v1.GetCalendarRequest, v1.Calendar)
    list_calendars = _Method(v1.ListCalendarsRequest, v1.ListCalendarsResponse)
    delete_calendar = _Method(v1.DeleteCalendarRequest, Empty)
    put_job_listener = _Method(v1.PutJobListenerRequest, v1.JobListener)
    list_job_listeners = _Method(v1.ListJobListenersRequest, v1.ListJobListenersResponse)
    delete_job_listener = _Method(v1.DeleteJobListenerRequest, Empty)
    explain = _Method(v1.ExplainRequest, v1.ExplainResponse)
    list_upcoming = _Method(v1.ListUpcomingRequest, v1.ListUpcomingResponse)
    backfill = _Method(v1.BackfillRequest, v1.BackfillResponse)
    get_backfill = _Method(v1.GetBackfillRequest, v1.GetBackfillResponse)
    list_backfills = _Method(v1.ListBackfillsRequest, v1.ListBackfillsResponse)
    cancel_backfill = _Method(v1.CancelBackfillRequest, v1.CancelBackfillResponse)
    apply = _Method(v1.ApplyRequest, v1.ApplyResponse)
    list_workers = _Method(v1.ListWorkersRequest, v1.ListWorkersResponse)
    list_nodes = _Method(v1.ListNodesRequest, v1.ListNodesResponse)
    get_overview = _Method(v1.GetOverviewRequest, v1.GetOverviewResponse)
    list_job_summaries = _Method(v1.ListJobSummariesRequest, v1.ListJobSummariesResponse)
    get_timeline = _Method(v1.GetTimelineRequest, v1.GetTimelineResponse)
    list_namespaces = _Method(v1.ListNamespacesRequest, v1.ListNamespacesResponse)
    get_caller = _Method(v1.GetCallerRequest, v1.GetCallerResponse)
    list_audit_records = _Method(v1.ListAuditRecordsRequest, v1.ListAuditRecordsResponse)
