// Package phabricator lands the revisions of Phabricator or Phorge.
//
// A revision is a patch and no commit, so the [Provider] makes one. The change
// carries that commit's text as its recipe, which fixes the author, the message
// and the tree however the revision is edited later. Any process that lacks the
// commit gets its tree from [Site.MakeTree].
package phabricator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	// pageSize is the most that a search returns.
	pageSize       = 100
	maxAnswerBytes = 128 << 20
	callTimeout    = 2 * time.Minute
)

// Config says where a queue's revisions are.
type Config struct {
	// URL is the site's address, such as https://phorge.example.com.
	URL string
	// Token is a Conduit API token.
	Token string
	// Repository is the callsign or short name of the queue's repository.
	Repository string
	// Staging is the git URL of its staging area, if it has one.
	Staging string
}

// A Site is one repository of a Phabricator. It is safe for concurrent use.
type Site struct {
	config          Config
	url             *url.URL
	client          *http.Client
	knownRepository atomic.Pointer[object[repositoryFields]]
}

// New checks c, and does not touch the network.
func New(c Config) (*Site, error) {
	u, err := url.Parse(strings.TrimRight(c.URL, "/"))
	switch {
	case err != nil || u.Host == "" || u.User != nil || u.Path != "" || u.Scheme != "https" && u.Scheme != "http":
		return nil, errors.New("phabricator needs a url with no path, such as https://phorge.example.com")
	case c.Token == "" || c.Repository == "":
		return nil, errors.New("phabricator needs a token and a repository")
	}
	u.Host = strings.ToLower(u.Host)
	site := &Site{config: c, url: u}
	site.client = &http.Client{Transport: upstream.New(upstream.Config{
		Service: "Phabricator", Root: u, Timeout: callTimeout, MaxBytes: maxAnswerBytes, RefusalIn: site.refusedToken,
		ThrottlesBriefly: true,
	})}
	return site, nil
}

// A reply is Conduit's answer, whose HTTP status is 200 even for an error.
type reply struct {
	Result json.RawMessage `json:"result"`
	Code   string          `json:"error_code"`
	Info   string          `json:"error_info"`
}

func (s *Site) refusedToken(body []byte) *upstream.Refusal {
	var r reply
	if !bytes.Contains(body, []byte("ERR-INVALID-")) || json.Unmarshal(body, &r) != nil || r.Code != "ERR-INVALID-AUTH" && r.Code != "ERR-INVALID-SESSION" {
		return nil //nolint:nilerr // the caller reports a reply that is not JSON
	}
	// Conduit quotes a token that it does not accept.
	return &upstream.Refusal{Status: http.StatusUnauthorized, Message: r.Code + ": " + strings.ReplaceAll(r.Info, s.config.Token, "***")}
}

// call runs a Conduit method. Whatever says nothing of the object that was asked
// for, a refused token included, is an outage, so that no request is blamed.
func (s *Site) call(ctx context.Context, method string, params url.Values, result any) error {
	err := s.post(ctx, method, params, result)
	if err == nil || errors.Is(err, entity.ErrNotFound) || errors.Is(err, entity.ErrLimit) {
		return err
	}
	words := strings.ReplaceAll(err.Error(), s.config.Token, "***")
	return errs.Outage(fmt.Errorf("%s is unavailable: %s: %.500s", s.url, method, words))
}

func (s *Site) post(ctx context.Context, method string, params url.Values, result any) error {
	form := url.Values{"api.token": {s.config.Token}}
	maps.Copy(form, params)
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url.JoinPath("api", method).String(), strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	post.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	answer, err := s.client.Do(post)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return entity.Errorf(entity.ErrLimit, "the answer to %s is past the limit of %d MiB", method, maxAnswerBytes>>20)
	} else if err != nil {
		return err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", answer.Status)
	}
	var reply reply
	switch err := json.NewDecoder(answer.Body).Decode(&reply); {
	case err != nil:
		return fmt.Errorf("its answer is not Conduit's: %w", err)
	case reply.Code == "ERR_NOT_FOUND":
		return entity.Errorf(entity.ErrNotFound, "%s finds it no longer", method)
	case reply.Code != "":
		return fmt.Errorf("%s: %s", reply.Code, reply.Info)
	}
	return json.Unmarshal(reply.Result, result)
}

// An object is one result of a search, with the fields F.
type object[F any] struct {
	ID     int64  `json:"id"`
	PHID   string `json:"phid"`
	Fields F      `json:"fields"`
	// Attachments is raw because PHP may write an empty map as a list.
	Attachments json.RawMessage `json:"attachments"`
}

// search returns the objects that the token may see, among those with these
// keys. A key matches at most one, so a page of keys gives one page of results.
func search[F any, K int64 | string](ctx context.Context, s *Site, application, constraint string, keys []K, attachments ...string) ([]object[F], error) {
	var found []object[F]
	for page := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(keys))), pageSize) {
		params := url.Values{"limit": {fmt.Sprint(pageSize)}}
		for i, key := range page {
			params.Set(fmt.Sprintf("constraints[%s][%d]", constraint, i), fmt.Sprint(key))
		}
		for _, name := range attachments {
			params.Set("attachments["+name+"]", "1")
		}
		var result struct {
			Data []object[F] `json:"data"`
		}
		if err := s.call(ctx, application+".search", params, &result); err != nil {
			return nil, err
		}
		found = append(found, result.Data...)
	}
	return found, nil
}
