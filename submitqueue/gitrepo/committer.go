package gitrepo

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// QueueIdentity is the name and address of the zero [Committer].
const QueueIdentity = defaultName + " <" + defaultEmail + ">"

const defaultName, defaultEmail = "SubmitQueue", "submitqueue@localhost"

// A Committer is who the queue commits as. Every field is optional.
type Committer struct {
	Name, Email string
	// SigningKey is the content of an SSH private key file that has no passphrase.
	// If it is set, the queue signs all that it pushes.
	SigningKey []byte
}

// Check reports what is wrong with the committer, as [Open] would.
func (c Committer) Check() error {
	_, err := c.parse()
	return err
}

// A signer is a checked [Committer].
type signer struct {
	identity string
	// key is nil if nothing is signed.
	key ssh.Signer
}

func (c Committer) parse() (s signer, err error) {
	name, email := cmp.Or(strings.TrimSpace(c.Name), defaultName), cmp.Or(strings.TrimSpace(c.Email), defaultEmail)
	if strings.ContainsFunc(name+email, func(r rune) bool { return r == '<' || r == '>' || unicode.IsControl(r) }) {
		return s, errors.New(`git allows no "<", ">" or control character in the committer's name or email`)
	}
	s.identity = name + " <" + email + ">"
	if c.SigningKey != nil {
		s.key, err = parseSigningKey(c.SigningKey)
	}
	return s, err
}

func parseSigningKey(file []byte) (ssh.Signer, error) {
	key, err := ssh.ParsePrivateKey(bytes.TrimPrefix(file, []byte("\uFEFF")))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, errors.New("the signing key has a passphrase; remove it with ssh-keygen -p")
	}
	if err != nil {
		return nil, fmt.Errorf("the signing key is not an SSH private key (%w); make one with ssh-keygen -t ed25519, and name the file without .pub", err)
	}
	if key.PublicKey().Type() == "ssh-dss" {
		return nil, errors.New("the signing key is a DSA key, which forges no longer accept; make one with ssh-keygen -t ed25519")
	}
	return key, nil
}

// sign returns the armored signature of a commit or a tag.
//
// Every process must make the same commit from the same request, so a signature may
// not be random. Ed25519 and RSA signatures never are, and [crypto/ecdsa.PrivateKey.Sign]
// follows RFC 6979 when it is given no source of randomness.
func (s signer) sign(payload string) (string, error) {
	signature, err := sshsig.SignWithRand(strings.NewReader(payload), nil, s.key, sshsig.HashSHA512, "git")
	if err != nil {
		return "", fmt.Errorf("sign with the committer's key: %w", err)
	}
	return string(sshsig.Armor(signature)), nil
}

// Committer returns the name and address that the queue commits as.
func (r *Repo) Committer() string { return r.signer.identity }

// Signs reports whether the queue signs its commits.
func (r *Repo) Signs() bool { return r.signer.key != nil }
