package democmd

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/tools/txtar"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

// While the demo keeps serving, it submits a round of changes now and then, so that the
// console has something to show. The rounds are limited, so that a forgotten demo goes quiet.
const (
	backgroundActor = "background"
	rounds          = 60
	roundEvery      = 15 * time.Second
)

var specials = []string{"mocha", "chai", "scone", "bagel", "cortado", "muffin", "soup"}

func (d demo) submitInBackground(ctx context.Context) error {
	for round := 1; round <= rounds; round++ {
		select {
		case <-time.After(roundEvery):
		case <-ctx.Done():
			return nil
		}
		branches, err := d.repo.addBranches(ctx, round)
		for _, branch := range branches {
			if err == nil {
				_, err = d.gateway.Land(ctx, &pb.LandRequest{Changes: []string{branch}, Actor: backgroundActor})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addBranches makes a few branches on trunk. Every other round, one breaks a test.
func (r repo) addBranches(ctx context.Context, round int) (branches []string, err error) {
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
