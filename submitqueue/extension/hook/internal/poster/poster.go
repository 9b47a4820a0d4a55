// Package poster sends JSON to a hook's URL, and says what the answer means for the event.
package poster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
)

const (
	defaultTimeout = 10 * time.Second
	// maxAnswerBytes is how much of an answer is read to keep its connection.
	maxAnswerBytes = 64 << 10
	// maxRetryAfter is the longest that a receiver can ask to be left alone.
	maxRetryAfter = 5 * time.Minute
)

// A Poster posts to one URL. The URL may be a secret, so no error repeats it.
type Poster struct {
	url    string
	client *http.Client
}

// New does not touch the network. A timeout of 0 is 10 seconds.
func New(address string, timeout time.Duration) (Poster, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return Poster{}, errors.New("a hook's url must be an http:// or https:// URL")
	}
	return Poster{url: address, client: &http.Client{
		Timeout: cmp.Or(timeout, defaultTimeout),
		// Following one would drop the body, and then look like success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Post succeeds if the receiver answers 2xx.
func (p Poster) Post(ctx context.Context, body []byte, header http.Header) error {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	maps.Copy(post.Header, header)
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("User-Agent", "SubmitQueue")
	answer, err := p.client.Do(post)
	if err != nil {
		return withoutURL(err)
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(answer.Body, maxAnswerBytes)) // the status is what counts
	return p.verdict(answer, strings.TrimSpace(string(text)))
}

// errorCode matches an answer such as Slack's channel_is_archived. A longer one may quote the URL.
var errorCode = regexp.MustCompile(`^[a-z]{1,20}(_[a-z]{1,20}){1,5}$`)

func (p Poster) verdict(answer *http.Response, text string) error {
	if answer.StatusCode/100 == 2 {
		return nil
	}
	err := fmt.Errorf("the receiver answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	if errorCode.MatchString(text) && !strings.Contains(p.url, text) {
		err = fmt.Errorf("%w (%s)", err, text)
	}
	switch answer.StatusCode {
	case http.StatusBadRequest, http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		// Retrying would only hold up the events behind this one.
		return errs.Permanent(err)
	case http.StatusTooManyRequests:
		if seconds, _ := strconv.ParseInt(answer.Header.Get("Retry-After"), 10, 32); seconds > 0 {
			return fmt.Errorf("%w: %w", err, consumer.Hold(min(time.Duration(seconds)*time.Second, maxRetryAfter)))
		}
	}
	return err
}

func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
