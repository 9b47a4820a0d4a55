package host

import (
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
)

func newReceivers(cfg *config.Config) (_ []hook.Receiver, err error) {
	receivers := make([]hook.Receiver, len(cfg.Hooks))
	for i, h := range cfg.Hooks {
		if receivers[i], err = h.Receiver(entity.ConsoleURL(cfg.URL)); err != nil {
			return nil, err
		}
	}
	return receivers, nil
}
