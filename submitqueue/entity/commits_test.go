package entity_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

func TestAListOfCommitsIsBoundedButCountsThemAll(t *testing.T) {
	commits := []entity.Commit{{Subject: "The oldest", Author: "Ada <ada@example.com>"}}
	for i := range 30 {
		commits = append(commits, entity.Commit{Subject: fmt.Sprint("Step ", i), Author: "Bo <bo@example.com>"})
	}
	commits[30].Subject = "\xff" + strings.Repeat("é", 1000) + "\nThe body"
	list := entity.ListCommits(commits, 2)
	assert.Equal(t, &entity.CommitList{
		Count: 31, Authors: []string{"Ada <ada@example.com>", "Bo <bo@example.com>"},
		Listed: []entity.Commit{commits[29], {Subject: "\uFFFD" + strings.Repeat("é", 199) + "…", Author: "Bo <bo@example.com>"}},
	}, list)
}

func TestATitleComesFromTheBestSourceThatThereIs(t *testing.T) {
	var r entity.Request
	r.Changes = []entity.Change{{Name: "fix"}}
	assert.Empty(t, r.Title())
	r.Commits = entity.ListCommits([]entity.Commit{{Subject: "Start"}, {Subject: "Merge sorted lists"}, {Subject: "Merge branch 'main' into fix"}}, 3)
	assert.Equal(t, "Merge sorted lists", r.Title())
	r.Changes[0].Title = "The pull request"
	assert.Equal(t, "The pull request", r.Title())
	r.Message = "\nThe message\r\n\r\nIts body"
	assert.Equal(t, "The message", r.Title())
}
