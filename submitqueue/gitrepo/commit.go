package gitrepo

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// EmptyTree is the tree with no files, which git knows without being given it.
const EmptyTree entity.SHA = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// A Commit holds the parts of a commit that a copy keeps byte for byte, and
// enough of the others to tell whether it needs to be copied.
type Commit struct {
	ID, Tree entity.SHA
	Parents  []entity.SHA
	// Author is a name, an address and a date.
	Author string
	// Encoding is that of Author and Message. Empty means UTF-8.
	Encoding string
	Message  string

	// Date is the committer's date, in seconds since 1970. [Repo.Write] sets it and Signed.
	Date   int64
	Signed bool
}

// Stamp formats a name, an address and a time as in a commit's author line.
func Stamp(identity string, at time.Time) string {
	return fmt.Sprintf("%s %d +0000", identity, max(0, at.Unix()))
}

// An uncachedError says that the cache lacks a commit. Unlike a [*MissingError], it does not
// mean that the remote lacks it: the cache may have been deleted since it was fetched.
type uncachedError entity.SHA

func (e uncachedError) Error() string { return "commit " + string(e) + " is not in the git cache" }

// Read returns a commit of the cache. Another kind of object is a [*MissingError].
func (r *Repo) Read(ctx context.Context, id entity.SHA) (Commit, error) {
	m, err := r.cache()
	if err != nil {
		return Commit{}, err
	}
	commits, err := r.readIn(ctx, m, id)
	if err != nil {
		return Commit{}, err
	}
	return commits[0], nil
}

// ReadAll is [Repo.Read] for many commits.
func (r *Repo) ReadAll(ctx context.Context, ids []entity.SHA) ([]Commit, error) {
	m, err := r.cache()
	if err != nil {
		return nil, err
	}
	return r.readIn(ctx, m, ids...)
}

func (r *Repo) readIn(ctx context.Context, m *memo, ids ...entity.SHA) ([]Commit, error) {
	commits := make([]Commit, len(ids))
	var unread []entity.SHA
	for i, id := range ids {
		var ok bool
		if commits[i], ok = m.commits.Get(id); !ok {
			unread = append(unread, id)
		}
	}
	if len(unread) == 0 {
		return commits, nil
	}
	objects, err := r.readObjects(ctx, m, unread...)
	if err != nil {
		return nil, err
	}
	for i, id := range ids {
		if commits[i].ID != "" {
			continue
		}
		switch objects[0].kind {
		case "commit":
		case "":
			if m.complete.Remove(id) {
				r.suspectDamage(ctx, uncachedError(id))
			}
			return nil, uncachedError(id)
		default:
			return nil, &MissingError{id}
		}
		commits[i], objects = parseCommit(id, objects[0].body), objects[1:]
		m.commits.Add(id, commits[i])
	}
	return commits, nil
}

// parseCommit must find the parents that git does, even in a commit that git would
// not have written: those that follow the tree at once, and are not the last line.
func parseCommit(id entity.SHA, raw string) Commit {
	headers, message, _ := strings.Cut(raw, "\n\n")
	c := Commit{ID: id, Message: message}
	unread := len(raw)
	for i, line := range strings.Split(headers, "\n") {
		unread -= len(line) + 1
		switch key, value, _ := strings.Cut(line, " "); {
		case key == "tree" && i == 0:
			c.Tree = entity.SHA(strings.ToLower(value))
		case key == "parent" && i == 1+len(c.Parents) && unread > 0:
			c.Parents = append(c.Parents, entity.SHA(strings.ToLower(value)))
		case key == "author" && c.Author == "":
			c.Author = value
		case key == "committer":
			seconds, _, _ := strings.Cut(strings.TrimSpace(value[strings.LastIndex(value, ">")+1:]), " ")
			c.Date, _ = strconv.ParseInt(seconds, 10, 64) // git too takes a malformed date for 0
		case key == "gpgsig":
			c.Signed = true
		case key == "encoding":
			c.Encoding = value
		}
	}
	return c
}

// Write stores c as committed by the queue at a time, signed if the queue has a key,
// and returns it with its ID. Its tree and parents must be in the cache.
func (r *Repo) Write(c Commit, at time.Time) (Commit, error) { return r.write(c, r.signer, at) }

func (r *Repo) write(c Commit, by signer, at time.Time) (Commit, error) {
	m, err := r.cache()
	if err != nil {
		return c, err
	}
	c.Date, c.Signed = max(0, at.Unix()), by.key != nil
	var headers strings.Builder
	fmt.Fprintf(&headers, "tree %s\n", c.Tree)
	for _, parent := range c.Parents {
		fmt.Fprintf(&headers, "parent %s\n", parent)
	}
	fmt.Fprintf(&headers, "author %s\ncommitter %s\n", c.Author, Stamp(by.identity, at))
	if c.Encoding != "" {
		fmt.Fprintf(&headers, "encoding %s\n", c.Encoding)
	}
	if c.Signed {
		signature, err := by.sign(headers.String() + "\n" + c.Message)
		if err != nil {
			return c, err
		}
		// A header continues on lines that start with a space.
		fmt.Fprintf(&headers, "gpgsig %s\n", strings.ReplaceAll(strings.TrimSpace(signature), "\n", "\n "))
	}

	var raw []byte
	c.ID, raw = object{"commit", headers.String() + "\n" + c.Message}.encode()
	if _, ok := m.complete.Get(c.ID); !ok {
		if err := r.writeLoose(c.ID, raw); err != nil {
			return c, fmt.Errorf("write a commit to the git cache: %w", err)
		}
		// The parents may have been fetched into a cache that has since been deleted.
		if len(m.missing(c.Parents)) == 0 {
			m.complete.Add(c.ID, struct{}{})
		}
	}
	m.commits.Add(c.ID, c)
	return c, nil
}

// Scratch writes a commit that serves only as input to a merge or a checkout.
func (r *Repo) Scratch(tree entity.SHA, parents ...entity.SHA) (Commit, error) {
	// Git seeks a merge base newest first, so an old date would send it through all
	// of history before it came back to this commit.
	late := time.Date(2099, time.January, 1, 0, 0, 0, 0, time.UTC)
	return r.writeLocal(tree, parents, "Scratch\n", late)
}

// writeLocal writes a commit that never leaves the cache, and so needs no signature.
func (r *Repo) writeLocal(tree entity.SHA, parents []entity.SHA, message string, at time.Time) (Commit, error) {
	return r.write(Commit{Tree: tree, Parents: parents, Author: Stamp(QueueIdentity, at), Message: message}, signer{identity: QueueIdentity}, at)
}

// Tag writes an annotated tag of a commit in the cache, and returns the tag's ID. It
// makes no ref.
func (r *Repo) Tag(commit entity.SHA, name, message string) (entity.SHA, error) {
	body := fmt.Sprintf("object %s\ntype commit\ntag %s\ntagger %s\n\n%s", commit, name, Stamp(r.signer.identity, time.Now()), message)
	if r.Signs() {
		signature, err := r.signer.sign(body)
		if err != nil {
			return "", err
		}
		body += signature
	}
	id, raw := object{"tag", body}.encode()
	if err := r.writeLoose(id, raw); err != nil {
		return "", fmt.Errorf("write a tag to the git cache: %w", err)
	}
	return id, nil
}
