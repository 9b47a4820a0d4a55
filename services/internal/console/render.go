package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"slices"
	"sync"

	"github.com/submitqueue/submitqueue/platform/safetext"
)

//go:embed templates assets
var files embed.FS

// templates are parsed on first use, so that sq's other commands do not pay for it.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formats).ParseFS(files, "templates/*.html"))
})

// assetVersion changes whenever the assets do. An open page reloads when it sees another.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(files, "assets/*") // fails only on a malformed pattern
	for _, name := range names {
		content, _ := files.ReadFile(name) // it is in memory
		sum.Write(content)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	// In a fleet that is being upgraded, the page may have come from another version.
	if r.URL.Query().Get("v") == assetVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "assets/"+r.PathValue("file"))
}

// A frame is what surrounds a page. It is the viewer's own, and is not kept up to date.
type frame struct {
	// Section is the tab to mark. Queue is the one that the tabs lead to, among Queues.
	Section, Queue string
	Queues         []string
	Viewer         string
	// Live is set if the page has a stream of updates.
	Live bool

	Title, AssetVersion string
	Main                template.HTML
}

// PathIn returns the path of the same tab in another queue.
func (f frame) PathIn(queue string) string {
	if slices.Contains([]string{"trunk", "flakes", "stats"}, f.Section) {
		return link("/"+f.Section+"/", queue)
	}
	return link("/queues/", queue)
}

func (c *console) frame(who viewer, section, queue string) frame {
	f := frame{Section: section, Queue: who.firstQueue(), Viewer: who.Name}
	for _, q := range who.queues {
		if f.Queues = append(f.Queues, q.Name); q.Name == queue {
			f.Queue = queue
		}
	}
	return f
}

// render draws the page's main element. Control characters are escaped here, in
// the finished text, so that no field can be forgotten.
func (p page) render() (string, error) {
	var html bytes.Buffer
	err := templates().ExecuteTemplate(&html, p.template, p)
	return safetext.Escape(html.String()), err
}

func writePage(w http.ResponseWriter, f frame, p page) {
	var html bytes.Buffer
	main, err := p.render()
	if err == nil {
		f.Title, f.AssetVersion, f.Main = safetext.Escape(p.Title), assetVersion(), template.HTML(main)
		err = templates().ExecuteTemplate(&html, "frame", f)
	}
	if err != nil {
		http.Error(w, "the console cannot draw this page: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(cmp.Or(p.code, http.StatusOK))
	_, _ = html.WriteTo(w) // fails only if the browser has left
}
