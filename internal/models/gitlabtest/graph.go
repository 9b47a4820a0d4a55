package gitlabtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	graph "github.com/submitqueue/submitqueue/internal/models/graphqltest"
)

// answerQuery gives null, and no error, for a project that the token cannot see.
func (s *Server) answerQuery(req *http.Request) reply {
	var query graph.Query
	s.decode(req, &query)
	project := graph.Resolver(func(arguments map[string]any) any {
		if !s.shows(fmt.Sprint(arguments["fullPath"])) {
			return nil
		}
		return graph.Object{"mergeRequests": graph.Resolver(s.findMergeRequests)}
	})
	return ok(graph.Schema{Root: graph.Object{"project": project}, DefaultPage: graph.MaxPage}.Answer(s.t, query))
}

// findMergeRequests takes a source branch to be any project's.
func (s *Server) findMergeRequests(arguments map[string]any) any {
	among := func(argument, value string) bool {
		list, given := arguments[argument].([]any)
		return !given || slices.Contains(list, any(value))
	}
	since, _ := time.Parse(time.RFC3339, fmt.Sprint(arguments["updatedAfter"])) // Without a time, all are listed.
	found := slices.DeleteFunc(slices.Clone(s.requests), func(m *MergeRequest) bool {
		inState := arguments["state"] == nil || arguments["state"] == m.state
		return !inState || m.updated.Before(since) || !among("iids", fmt.Sprint(m.iid)) || !among("sourceBranches", m.source) || !among("targetBranches", m.target)
	})
	if slices.Reverse(found); arguments["sort"] == "UPDATED_DESC" {
		slices.SortFunc(found, func(a, b *MergeRequest) int { return b.updated.Compare(a.updated) })
	}
	var list graph.Connection
	for _, m := range found {
		list = append(list, m.toGraph())
	}
	return list
}

// toGraph has its times to the second, and its number as a text.
func (m *MergeRequest) toGraph() graph.Object {
	lazily := func(value func() any) graph.Resolver { return func(map[string]any) any { return value() } }
	var labels graph.Connection
	for _, title := range m.labels {
		labels = append(labels, graph.Object{"title": title})
	}
	return graph.Object{
		"iid": fmt.Sprint(m.iid), "state": m.state, "draft": m.isDraft(), "title": m.title, "description": orNull(m.description),
		"updatedAt": m.updated.Format(time.RFC3339), "diffHeadSha": m.head(), "labels": labels, "author": graph.Object{"username": m.author},
		"sourceBranch": m.source, "targetBranch": m.target, "sourceProjectId": m.sourceProject(), "targetProjectId": projectID,
		"approvedBy": lazily(func() any { return m.usersToGraph(m.approvers) }), "reviewers": lazily(func() any { return m.usersToGraph(m.objectors) }),
		"resolvableDiscussionsCount": len(m.threads),
		"resolvedDiscussionsCount":   len(slices.DeleteFunc(slices.Clone(m.threads), func(resolved bool) bool { return !resolved })),
		"headPipeline":               lazily(m.pipelineToGraph), "mergeabilityChecks": lazily(m.checksToGraph),
	}
}

func (m *MergeRequest) usersToGraph(names []string) (list graph.Connection) {
	for _, name := range names {
		state := "APPROVED"
		if slices.Contains(m.objectors, name) {
			state = "REQUESTED_CHANGES"
		}
		list = append(list, graph.Object{
			"id": fmt.Sprint("gid://gitlab/User/", userID(name)), "username": name, "mergeRequestInteraction": graph.Object{"reviewState": state},
		})
	}
	return list
}

func (m *MergeRequest) pipelineToGraph() any {
	p := m.headPipeline()
	if p == nil {
		return nil
	}
	return graph.Object{"status": strings.ToUpper(p.Status()), "path": fmt.Sprintf("%s/%s/-/pipelines/%d", root, Project, p.ID)}
}

func (m *MergeRequest) checksToGraph() any {
	var list []graph.Object
	for _, c := range m.mergeChecks() {
		list = append(list, graph.Object{"identifier": strings.ToUpper(c.identifier), "status": strings.ToUpper(c.status)})
	}
	return list
}
