// Package ontrunk lets an outside CI build commits that are already on trunk, and
// so have no candidate branch. Neither way uses a name under sq/.
package ontrunk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// Direct is for a CI that is told which commit to build. It names Repo's trunk as the
// commit's branch, which stovepipe does by itself for any queue that has a locator.
type Direct struct {
	CI   buildrunner.BuildRunner
	Repo *gitrepo.Repo
}

// Run implements [buildrunner.BuildRunner].
func (d Direct) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	if err := d.locate(ctx, &spec); err != nil {
		return buildrunner.Result{}, err
	}
	return d.CI.Run(ctx, spec, log)
}

// Cancel implements [buildrunner.Canceller].
func (d Direct) Cancel(ctx context.Context, spec buildrunner.Spec) error {
	if err := d.locate(ctx, &spec); err != nil {
		return err
	}
	return cancel(ctx, d.CI, spec)
}

// Capabilities returns the runner's [buildrunner.Capabilities].
func (d Direct) Capabilities() buildrunner.Capabilities { return buildrunner.CapabilitiesOf(d.CI) }

func (d Direct) locate(ctx context.Context, spec *buildrunner.Spec) error {
	ref, err := d.Repo.TrunkRef(ctx)
	spec.Branch = strings.TrimPrefix(ref, gitrepo.Heads)
	return err
}

// Pushed is for a CI that starts on a push and reports by commit. Such a CI has
// never seen most of trunk's commits, and would answer a retry with its last
// result. So each build is of a new commit with the same tree, on a branch that
// lasts until the verdict or until Cancel.
type Pushed struct {
	CI   buildrunner.BuildRunner
	Repo *gitrepo.Repo
}

// branchOf is where [Pushed] puts a build's commit.
func branchOf(id entity.BuildID) string {
	return "sq-trunk/" + id.Queue + "/build-" + strconv.FormatInt(id.Number, 10)
}

// Run implements [buildrunner.BuildRunner].
func (p Pushed) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	err := p.standIn(ctx, &spec)
	if err == nil {
		err = p.point(ctx, spec.ID, spec.Commit)
	}
	if err != nil {
		return buildrunner.Result{}, err
	}
	result, err := p.CI.Run(ctx, spec, log)
	if err == nil {
		err = p.point(ctx, spec.ID, "")
	}
	return result, err
}

// Cancel implements [buildrunner.Canceller].
func (p Pushed) Cancel(ctx context.Context, spec buildrunner.Spec) error {
	err := p.standIn(ctx, &spec)
	if err == nil {
		err = cancel(ctx, p.CI, spec)
	}
	return errors.Join(err, p.point(ctx, spec.ID, ""))
}

// Capabilities returns the runner's [buildrunner.Capabilities].
func (p Pushed) Capabilities() buildrunner.Capabilities {
	return buildrunner.Capabilities{Fingerprint: buildrunner.CapabilitiesOf(p.CI).Fingerprint, Cancel: p.Cancel}
}

// standIn gives spec its commit, which is the same in every process, and its branch.
func (p Pushed) standIn(ctx context.Context, spec *buildrunner.Spec) (err error) {
	note := fmt.Sprintf("Trunk build %d of queue %s.", spec.ID.Number, spec.ID.Queue)
	spec.Branch, spec.MayHaveResults = branchOf(spec.ID), false
	spec.Commit, err = p.Repo.StandIn(ctx, spec.Commit, spec.Commit, note)
	return err
}

// point moves the build's branch, or deletes it if commit is empty.
func (p Pushed) point(ctx context.Context, id entity.BuildID, commit entity.SHA) error {
	return p.Repo.PushCandidate(ctx, gitrepo.Update{Ref: gitrepo.Heads + branchOf(id), To: commit})
}

func cancel(ctx context.Context, ci buildrunner.BuildRunner, spec buildrunner.Spec) error {
	if cancel := buildrunner.CapabilitiesOf(ci).Cancel; cancel != nil {
		return cancel(ctx, spec)
	}
	return nil
}
