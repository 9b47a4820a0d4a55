package entity

import (
	"net/url"
	"strconv"
)

// A ConsoleURL is the address of the console, such as https://sq.example.com. If it is
// empty, so is each link.
type ConsoleURL string

// Queue returns the link to a queue's page.
func (c ConsoleURL) Queue(name string) string { return c.page("/queues/" + name) }

// Request returns the link to a request's page.
func (c ConsoleURL) Request(id RequestID) string { return c.page("/requests/" + id.String()) }

// Build returns the link to one of the queue's builds.
func (c ConsoleURL) Build(id BuildID) string { return c.buildPage("/builds/", id) }

// TrunkBuild returns the link to one of stovepipe's builds.
func (c ConsoleURL) TrunkBuild(id BuildID) string { return c.buildPage("/trunk-builds/", id) }

func (c ConsoleURL) buildPage(prefix string, id BuildID) string {
	return c.page(prefix + id.Queue + "/" + strconv.FormatInt(id.Number, 10))
}

func (c ConsoleURL) page(path string) string {
	if c == "" {
		return ""
	}
	return string(c) + (&url.URL{Path: path}).EscapedPath()
}
