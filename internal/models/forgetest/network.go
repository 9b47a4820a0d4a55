package forgetest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

// InMemory is an [http.RoundTripper] that has a handler answer, and opens no socket.
type InMemory struct{ http.Handler }

// RoundTrip implements [http.RoundTripper].
func (m InMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body) // A short body is refused as malformed.
		req.Body.Close()
	}
	recorder := httptest.NewRecorder()
	served := httptest.NewRequestWithContext(req.Context(), req.Method, req.URL.String(), bytes.NewReader(body))
	served.Header = req.Header
	m.ServeHTTP(recorder, served)
	return recorder.Result(), nil
}

// Deliver posts a webhook's delivery, which the gateway must accept.
func Deliver(t testing.TB, req *http.Request) {
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	resp.Body.Close()
	require.Equal(t, http.StatusNoContent, resp.StatusCode)
}
