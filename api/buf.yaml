version: v2
lint:
  use: [STANDARD]
  except:
    # Several RPCs answer with the request itself, as the CLI's JSON does.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    - SERVICE_SUFFIX
