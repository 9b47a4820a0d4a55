package servercmd_test

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestInitAndDoctorSayHowToSupplyTheRemotesToken(t *testing.T) {
	const token = "s3cret-token"
	for name, public := range map[string]bool{"a private remote": false, "a remote that anyone can read": true} {
		t.Run(name, func(t *testing.T) {
			url := gittest.NewRemote(t).Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
				reads := !strings.Contains(req.URL.String(), "git-receive-pack")
				if _, password, _ := req.BasicAuth(); password == token || public && reads {
					git.ServeHTTP(w, req)
					return
				}
				w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
				w.WriteHeader(http.StatusUnauthorized)
			})
			t.Chdir(t.TempDir())
			t.Setenv("SQ_CONFIG", "")
			t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
			advised := strings.Replace(url, "://", "://USER:${GIT_TOKEN}@", 1)
			says := func(args ...string) (string, error) {
				var output strings.Builder
				err := run(t.Context(), &output, args...)
				assert.NotContains(t, output.String(), token)
				return output.String(), err
			}

			output, err := says("init", "--command", "true", "--repo", strings.Replace(url, "://", "://ada:"+token+"@", 1))
			require.NoError(t, err)
			assert.Contains(t, output, advised)
			output, err = says("doctor")
			require.Error(t, err)
			assert.Contains(t, output, advised)

			text, err := os.ReadFile("sq.yaml")
			require.NoError(t, err)
			text = regexp.MustCompile(`repo: .*`).ReplaceAllLiteral(text, []byte("repo: "+advised))
			require.NoError(t, os.WriteFile("sq.yaml", text, 0o666))
			t.Setenv("GIT_TOKEN", "expired-token")
			output, err = says("doctor")
			require.Error(t, err)
			assert.Contains(t, output, "the remote wants a valid token")
			t.Setenv("GIT_TOKEN", token)
			output, err = says("doctor")
			assert.NoError(t, err, output)
		})
	}
}
