package democmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/tools/txtar"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

// While the demo lingers, its regulars give the console something to show. They
// stop in the end, so that a forgotten demo goes quiet.
const (
	regulars   = "regulars"
	rounds     = 60
	roundEvery = 15 * time.Second
)

var specials = []string{"mocha", "chai", "scone", "bagel", "cortado", "muffin", "soup"}

func (s show) keepBusy(ctx context.Context) error {
	for round := 1; round <= rounds; round++ {
		select {
		case <-time.After(roundEvery):
		case <-ctx.Done():
			return nil
		}
		branches, err := s.repo.addSpecials(ctx, round)
		for _, branch := range branches {
			if err == nil {
				_, err = s.gateway.Land(ctx, &pb.LandRequest{Changes: []string{branch}, Actor: regulars})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addSpecials makes a few branches on trunk. Every other round, one breaks a test.
func (r repo) addSpecials(ctx context.Context, round int) (branches []string, err error) {
	var stream strings.Builder
	for i, item := range specials[:len(specials)-round%3] {
		branch := fmt.Sprintf("day-%d/%s", round, item)
		file := txtar.File{Name: "specials/" + branch + ".txt", Data: []byte(item + "\n")}
		if round%2 == 0 && i == round%5 {
			file = txtar.File{Name: "tests/" + item + ".sh", Data: []byte("expect 400 total " + item + "\n")}
		}
		writeCommit(&stream, branch, trunk+"^0", fmt.Sprintf("Offer %s on day %d", item, round), file)
		branches = append(branches, branch)
	}
	return branches, r.load(ctx, stream.String())
}
