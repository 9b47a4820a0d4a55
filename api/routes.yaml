# The JSON route of each RPC. An id holds slashes, so an action follows a colon.
type: google.api.Service
config_version: 3
http:
  rules:
    - {selector: submitqueue.v1.Gateway.Ping, get: /v1/ping}
    - {selector: submitqueue.v1.Gateway.Land, post: /v1/requests, body: "*"}
    - {selector: submitqueue.v1.Gateway.List, get: /v1/requests}
    - {selector: submitqueue.v1.Gateway.Get, get: "/v1/requests/{id=*/**}", additional_bindings: [{get: "/v1/requests/{id}"}]}
    - {selector: submitqueue.v1.Gateway.Cancel, post: "/v1/requests/{id=**}:cancel", body: "*"}
    - {selector: submitqueue.v1.Gateway.Retry, post: "/v1/requests/{id=**}:retry", body: "*"}
    - {selector: submitqueue.v1.Gateway.Revert, post: /v1/reverts, body: "*"}
    - {selector: submitqueue.v1.Gateway.History, get: "/v1/requests/{id=**}:history"}
    - {selector: submitqueue.v1.Gateway.Logs, get: "/v1/requests/{id=**}:logs"}
    - {selector: submitqueue.v1.Gateway.Explain, get: "/v1/requests/{id=**}:explain"}
    - {selector: submitqueue.v1.Gateway.Watch, get: /v1/events, additional_bindings: [{get: "/v1/requests/{id=**}:watch"}]}
    - {selector: submitqueue.v1.Gateway.ListBuilds, get: /v1/builds}
    - {selector: submitqueue.v1.Gateway.Audit, get: /v1/audit}
    - {selector: submitqueue.v1.Gateway.ListFlakes, get: /v1/flakes}
    - {selector: submitqueue.v1.Gateway.ListQuarantine, get: /v1/quarantine}
    - {selector: submitqueue.v1.Gateway.AddQuarantine, post: "/v1/quarantine:add", body: "*"}
    - {selector: submitqueue.v1.Gateway.RemoveQuarantine, post: "/v1/quarantine:remove", body: "*"}
    - {selector: submitqueue.v1.Gateway.ListQueues, get: /v1/queues}
    - {selector: submitqueue.v1.Gateway.Pause, post: "/v1/queues:pause", body: "*"}
    - {selector: submitqueue.v1.Gateway.Resume, post: "/v1/queues:resume", body: "*"}
    - {selector: submitqueue.v1.Gateway.ListGates, get: /v1/gates}
    - {selector: submitqueue.v1.Gateway.CloseGate, post: "/v1/gates/{group}:close", body: "*"}
    - {selector: submitqueue.v1.Gateway.OpenGate, post: "/v1/gates/{group}:open", body: "*"}
    - {selector: submitqueue.v1.Gateway.ListDeadLetters, get: /v1/dead-letters}
    - {selector: submitqueue.v1.Gateway.ReplayDeadLetter, post: "/v1/dead-letters/{id}:replay", body: "*"}
    - {selector: submitqueue.v1.Gateway.Health, get: /v1/health}
    - {selector: submitqueue.v1.Node.Status, get: /v1/node}
    - {selector: submitqueue.v1.Orchestrator.Ping, get: /v1/orchestrator/ping}
    - {selector: submitqueue.v1.Runway.Ping, get: /v1/runway/ping}
    - {selector: submitqueue.v1.Stovepipe.Ping, get: /v1/stovepipe/ping}
    - {selector: submitqueue.v1.Stovepipe.Ingest, post: "/v1/trunk:ingest", body: "*"}
    - {selector: submitqueue.v1.Stovepipe.Green, get: /v1/green}
    - {selector: submitqueue.v1.Stovepipe.Trunk, get: /v1/trunk}
    - {selector: submitqueue.v1.Stovepipe.TrunkLogs, get: "/v1/trunk/builds/{build}:logs"}
