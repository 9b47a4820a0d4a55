// Package console is the web console: pages rendered on the server, and kept up to
// date over server-sent events.
//
// It acts only by calling the API with its viewer's token or session, so it can do nothing
// that the viewer could not. What the API does not offer, such as the plan and the
// charts, it reads from storage.
package console

import (
	"net/http"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// Config is what a console needs.
type Config struct {
	// API reaches the gateway's and stovepipe's RPCs.
	API     grpc.ClientConnInterface
	Storage storage.Storage
	// Registry is the database in which nodes register.
	Registry *database.DB
	// Live has the queues and the tokens.
	Live *config.Live
	Auth *auth.Authenticator
	// Groups are the consumer groups that have gates.
	Groups []string
	Logger *zap.SugaredLogger
}

type console struct {
	Config
	gateway   pb.GatewayClient
	stovepipe pb.StovepipeClient
	// Queues has the queues that the viewer of a context may see.
	Queues queueconfig.Store
	live   *livePages
}

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// New returns the console's handler. It does no work while no page is open.
func New(cfg Config) http.Handler {
	c := &console{
		Config: cfg, gateway: pb.NewGatewayClient(cfg.API), stovepipe: pb.NewStovepipeClient(cfg.API),
		Queues: access.Visible(liveQueues(config.Derive(cfg.Live, (*config.Config).Settings))), live: newLivePages(cfg.Storage.Gateway()),
	}
	mux := http.NewServeMux()
	for pattern, v := range c.views() {
		mux.Handle("GET "+pattern, c.admit(c.serveView(v)))
	}
	for name, act := range c.actions() {
		mux.Handle("POST /actions/"+name, c.admit(c.serveAction(act)))
	}
	for _, b := range []buildSource{c.queueBuilds(), c.trunkBuilds()} {
		mux.Handle("GET "+b.logPath+"{name...}", c.admit(c.serveLog(b)))
	}
	c.routeSignIn(mux)
	mux.HandleFunc("GET /assets/{file}", serveAsset)

	sameOrigin := http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxFormBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		sameOrigin.ServeHTTP(w, r)
	})
}

func (c *console) views() map[string]view {
	queue := view{"queue", ofQueue, c.queuePage}
	return map[string]view{
		"/{$}":                    queue,
		"/queues/{name...}":       queue,
		"/search/{name...}":       {"queue", ofQueue, c.searchPage},
		"/requests/{name...}":     {"queue", ofRequest, c.requestPage},
		"/builds/{name...}":       {"queue", ofBuild, c.buildPage(c.queueBuilds())},
		"/trunk/{name...}":        {"trunk", ofQueue, c.trunkPage},
		"/trunk-builds/{name...}": {"trunk", ofBuild, c.buildPage(c.trunkBuilds())},
		"/flakes/{name...}":       {"flakes", ofQueue, c.flakesPage},
		"/stats/{name...}":        {"stats", ofQueue, c.statsPage},
		"/mine":                   {"mine", ofFleet, c.minePage},
		"/activity":               {"operations", ofFleet, c.activityPage},
		"/operations":             {"operations", ofFleet, c.operationsPage},
		"/nodes":                  {"operations", ofFleet, c.fleetPage("nodes", "Nodes")},
		"/stages":                 {"operations", ofFleet, c.fleetPage("stages", "Stages")},
		"/health":                 {"operations", ofFleet, c.fleetPage("health", "Health")},
		"/":                       {"", ofFleet, noSuchPage},
	}
}
