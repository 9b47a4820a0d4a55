package view

import (
	"cmp"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

// Reload shows how each node fared. The refusal of a single node is left to the command's error.
func (v View) Reload(nodes []*pb.NodeReload) {
	if len(nodes) == 1 && nodes[0].GetReason() != "" {
		return
	}
	rows := make([][]string, len(nodes))
	for i, n := range nodes {
		detail := cmp.Or(n.GetReason(), strings.Join(n.GetChanges(), ", "), "no key has changed")
		rows[i] = cells(n.GetId(), strings.Join(n.GetServices(), ","), n.GetOutcome(), cmp.Or(n.GetConfig(), "-"), detail)
	}
	v.Print(v.Table([]string{"NODE", "SERVICES", "OUTCOME", "CONFIG", "DETAIL"}, rows)...)
}
