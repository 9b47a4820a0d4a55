package host

import "github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"

// Settings returns each queue's settings, with its repository.
func (h Host) Settings() queueconfig.Static {
	settings := h.Config.Settings()
	for i, q := range settings {
		settings[i].Locator = h.Repos[q.Name]
	}
	return settings
}
