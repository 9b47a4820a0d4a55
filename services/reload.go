package services

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/reload"
)

// Reload calls the Load of the server's [Options], and puts that config in force in this process.
// If it returns an error, nothing has changed. It logs the result either way.
func (s *Server) Reload(ctx context.Context) error {
	if result := s.reloader.Alone(ctx, false); result.Outcome != reload.Reloaded {
		return errors.New(result.Reason)
	}
	return nil
}

func newSource(opts Options, hidden *secrets) reload.Source {
	return reload.Source{Redact: hidden.redact, Load: func() (cfg *config.Config, err error) {
		if opts.Load == nil {
			return nil, errors.New("this server was not started from a config file")
		}
		if cfg, err = opts.Load(); err != nil {
			return nil, err
		}
		hidden.add(cfg)
		_, err = choose(Options{Config: cfg, Services: opts.Services})
		return cfg, err
	}}
}
