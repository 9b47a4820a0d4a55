package gitlabtest

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// routeLint serves the CI configuration. The model evaluates no rule. It resolves no include
// either, except in a posted configuration that is nothing but the include of one file. It lists
// the files of [Settings.SharedCI] as included by every other configuration.
func (s *Server) routeLint() {
	s.inProject("GET /ci/lint", func(req *http.Request) reply {
		if req.FormValue("dry_run") == "true" && s.QuickHead(req.FormValue("dry_run_ref")) == "" {
			return linted("", "Reference not found")
		}
		config := s.ciConfigAt(entity.SHA(req.FormValue("content_ref")))
		answer := linted(config, flawIn(config))
		var includes []object
		for path := range s.settings.SharedCI {
			includes = append(includes, object{"type": "file", "location": path, "blob": s.URL + "/" + sharedProject + "/-/blob/" + sharedCommit + "/" + path})
		}
		answer.body.(object)["includes"] = includes
		return answer
	})
	s.inProject("POST /ci/lint", func(req *http.Request) reply {
		var asked struct{ Content, Ref string }
		var content struct{ Include [1]string }
		s.decode(req, &asked)
		assert.NoError(s.t, json.Unmarshal([]byte(asked.Content), &content))
		config := s.fileAt(s.QuickHead(asked.Ref), content.Include[0])
		return linted(config, flawIn(config))
	})
	s.route("GET /projects/{project}/repository/files/{path}/raw", func(req *http.Request) reply {
		var text string
		switch project, ref, path := req.PathValue("project"), req.FormValue("ref"), req.PathValue("path"); {
		case project == sharedProject && ref == sharedCommit:
			text = s.settings.SharedCI[path]
		case s.shows(project):
			text = s.fileAt(entity.SHA(ref), path)
		}
		if text == "" {
			return notFound("File")
		}
		return ok(raw(text))
	})
}

// The files of [Settings.SharedCI] are at this commit of another project.
const sharedProject, sharedCommit = "acme/shared/ci", "5555555555555555555555555555555555555555"

func linted(merged, flaw string) reply {
	return ok(object{"valid": flaw == "", "errors": strings.FieldsFunc(flaw, func(r rune) bool { return r == '\n' }), "merged_yaml": orNull(merged)})
}

// ciConfigAt returns the configuration in the settings, or else the commit's own.
func (s *Server) ciConfigAt(commit entity.SHA) string {
	if s.settings.CIConfig != "" {
		return s.settings.CIConfig
	}
	return s.fileAt(commit, ".gitlab-ci.yml")
}

// fileAt returns "" for a file that does not exist. A project that has its configuration in the
// settings shows none, so that its tests start no git.
func (s *Server) fileAt(commit entity.SHA, path string) string {
	if s.settings.CIConfig != "" || s.Git("ls-tree", string(commit), path) == "" {
		return ""
	}
	return s.Git("show", string(commit)+":"+path)
}

func flawIn(config string) string {
	switch {
	case config == "":
		return "Missing CI config file"
	case !strings.Contains(config, "script:"):
		return "jobs config should contain at least one visible job"
	}
	return ""
}
