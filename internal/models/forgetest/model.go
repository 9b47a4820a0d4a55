package forgetest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
)

// InMemory returns a transport that has a model answer each request, with no socket.
func InMemory(model http.Handler) http.RoundTripper { return inMemory{model} }

type inMemory struct{ http.Handler }

func (m inMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body) // A short body is refused as malformed.
		req.Body.Close()
	}
	recorder := httptest.NewRecorder()
	served := httptest.NewRequestWithContext(req.Context(), req.Method, req.URL.String(), bytes.NewReader(body))
	served.Header = req.Header
	m.ServeHTTP(recorder, served)
	response := recorder.Result()
	response.Request = req
	return response, nil
}

// Sign returns the HMAC-SHA256 of a webhook's delivery, in hex.
func Sign(body []byte, secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return hex.EncodeToString(mac.Sum(nil))
}
