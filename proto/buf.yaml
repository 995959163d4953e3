version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  except:
    # The services are called Scheduler and Dispatch.
    - SERVICE_SUFFIX
    # As in Google's AIPs, a method such as GetJob returns the resource itself.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
