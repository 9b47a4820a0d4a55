package phabtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

type fields = map[string]any

type refusal struct{ code, info string }

const pageSize = 100

func numberOf(name string) int {
	n, _ := strconv.Atoi(strings.TrimPrefix(name, "D")) // 0 is nothing's number
	return n
}

// ServeHTTP reads only a form, and reports Conduit's errors with status 200.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls++; s.failWith > 0 {
		w.WriteHeader(s.failWith)
		return
	}
	reply := fields{"result": nil, "error_code": nil, "error_info": nil}
	if token := r.PostFormValue("api.token"); token != Token || s.failWith == Revoked {
		reply["error_code"], reply["error_info"] = "ERR-INVALID-AUTH", fmt.Sprintf("API token %q is not valid.", token)
	} else if result, no := s.answer(strings.TrimPrefix(r.URL.Path, "/api/"), r.PostForm); no != nil {
		reply["error_code"], reply["error_info"] = no.code, no.info
	} else {
		reply["result"] = result
	}
	_ = json.NewEncoder(w).Encode(reply) // the caller may have gone
}

func (s *Server) answer(method string, form url.Values) (any, *refusal) {
	switch method {
	case "differential.revision.search":
		return search(form, s.revisionObjects(), "ids", "phids")
	case "differential.diff.search":
		return search(form, s.diffObjects(form.Has("attachments[commits]")), "ids", "phids")
	case "diffusion.repository.search":
		rules := fields{"permanentRefRules": []string{"main", "release", "regexp(/^stable-/)"}}
		return search(form, []fields{object(1, repositoryPHID, fields{"callsign": "APP", "shortName": Repository, "refRules": rules})}, "callsigns", "shortNames")
	case "user.search":
		return search(form, []fields{object(1, "PHID-USER-1", fields{"username": "paster", "realName": "Patch <Paster>"})}, "phids")
	case "differential.getrawdiff":
		if id := numberOf(form.Get("diffID")); id > 0 && id <= len(s.diffs) && !s.revisions[s.diffs[id-1].revision-1].Hidden {
			return s.diffs[id-1].patch, nil
		}
	case "differential.getcommitmessage":
		if id := numberOf(form.Get("revision_id")); id > 0 && id <= len(s.revisions) {
			return fmt.Sprintf("%s\n\nReviewed By: reviewer\n\nDifferential Revision: %s/D%d", s.revisions[id-1].Title, s.URL, id), nil
		}
	default:
		return nil, &refusal{"ERR-CONDUIT-CALL", "no such method"}
	}
	return nil, &refusal{"ERR_NOT_FOUND", "not found"}
}

func object(id int, phid string, f fields) fields {
	return fields{"id": id, "phid": phid, "fields": f, "attachments": []any{}}
}

func (s *Server) revisionObjects() (objects []fields) {
	for i, r := range s.revisions {
		f := fields{
			"title": r.Title, "authorPHID": "PHID-USER-1", "repositoryPHID": repositoryPHID, "diffPHID": fmt.Sprint("PHID-DIFF-", r.diff),
			"status": fields{"value": cmp.Or(r.Status, "accepted")}, "isDraft": r.Status == "draft",
		}
		if r.Foreign {
			f["repositoryPHID"] = "PHID-REPO-other"
		}
		if !r.Hidden {
			objects = append(objects, object(i+1, fmt.Sprint("PHID-DREV-", i+1), f))
		}
	}
	return objects
}

func (s *Server) diffObjects(withCommits bool) (objects []fields) {
	for i, d := range s.diffs {
		o := object(i+1, fmt.Sprint("PHID-DIFF-", i+1), fields{
			"revisionPHID": fmt.Sprint("PHID-DREV-", d.revision), "dateCreated": 1_750_000_000 + i, "refs": d.refs,
		})
		if withCommits {
			o["attachments"] = fields{"commits": fields{"commits": d.commits}}
		}
		if !s.revisions[d.revision-1].Hidden {
			objects = append(objects, o)
		}
	}
	return objects
}

// search returns the first page of the objects that match, newest first. Each
// constraint is the plural of what it matches.
func search(form url.Values, objects []fields, constraints ...string) (any, *refusal) {
	wanted := map[string][]string{}
	for key, values := range form {
		if rest, ok := strings.CutPrefix(key, "constraints["); ok {
			name, _, _ := strings.Cut(rest, "]")
			if !slices.Contains(constraints, name) {
				return nil, &refusal{"ERR-CONDUIT-CORE", "invalid constraint " + name}
			}
			wanted[name] = append(wanted[name], values...)
		}
	}
	limit := cmp.Or(numberOf(form.Get("limit")), pageSize)
	if limit > pageSize {
		return nil, &refusal{"ERR-INVALID-PAGE-SIZE", "the limit is 100"}
	}
	data, cursor := []fields{}, fields{"limit": limit, "after": nil}
	for _, o := range slices.Backward(objects) {
		matches := true
		for name, values := range wanted {
			key := strings.TrimSuffix(name, "s")
			value := cmp.Or(o[key], o["fields"].(fields)[key])
			matches = matches && slices.Contains(values, fmt.Sprint(value))
		}
		if matches && len(data) < limit {
			data = append(data, o)
		} else if matches {
			cursor["after"] = fmt.Sprint(data[limit-1]["id"])
		}
	}
	return fields{"data": data, "cursor": cursor}, nil
}
