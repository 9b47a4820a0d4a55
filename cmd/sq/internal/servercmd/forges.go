package servercmd

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/submitqueue/submitqueue/services/config"
)

// A forgeKind is a forge for which sq init can write a block.
type forgeKind struct {
	// key names the block, the flag that asks for it, and in capitals its variables.
	key, usage string
	// sites matches the web addresses that such a server usually has.
	sites *regexp.Regexp
	// files are kept only by repositories on such a server, which may have any address.
	files []string
	// nested is set if a repository's path may have more than two parts.
	nested bool
	// next says what to do once the config is written.
	next string
}

var gitHub = &forgeKind{
	key: "github", usage: "land pull requests (default: if the remote's host is named as GitHub's are)",
	sites: regexp.MustCompile(`^https?://(github\.[^/]+|[^/]+\.ghe\.com)$`),
	next: "run sq setup github, which makes a GitHub App for the queue and puts it in place of GITHUB_TOKEN.\n" +
		"To land only branches, with no App, delete the github block first.",
}

var forgeKinds = []*forgeKind{gitHub, {
	key: "gitlab", usage: "land GitLab's merge requests (default: if the remote's host, or the repository's files, suggest GitLab)",
	sites: regexp.MustCompile(`^https?://([^/]+\.)?gitlab\b[^/]*$`),
	files: []string{".gitlab-ci.yml", ".gitlab"}, nested: true,
	next: "set GITLAB_TOKEN to a Maintainer's access token with the scopes api and write_repository,\n" +
		"check it with sq doctor, and run sq serve. To land only branches, with no token, delete the gitlab block first.",
}, {
	key: "gitea", usage: "land the pull requests of Gitea or Forgejo (default: if the remote's host, or the repository's files, suggest one)",
	sites: regexp.MustCompile(`^https?://(codeberg\.org|([^/]+\.)?(gitea|forgejo)\b[^/]*|[^/]+:3000)$`),
	files: []string{".gitea", ".forgejo"}, nested: true,
	next: "set GITEA_TOKEN to a collaborator's token with the scopes write:repository, write:issue and read:user,\n" +
		"check it with sq doctor, and run sq serve. To land only branches, with no token, delete the gitea block first.",
}}

// block returns the forge's part of a queue. Its variables are not read until sq serve.
func (k *forgeKind) block() string {
	return fmt.Sprintf(`    # Pull requests land when they are labelled, or given the comment /land.
    %s:
      token: ${%[2]s_TOKEN}
      label: land
      approvals: 1
      # webhook_secret: ${%[2]s_WEBHOOK_SECRET}  # without it the queue only polls
`, k.key, strings.ToUpper(k.key))
}

func addForgeFlags(cmd *cobra.Command) {
	var flags []string
	for _, kind := range forgeKinds {
		cmd.Flags().Bool(kind.key, false, kind.usage)
		flags = append(flags, kind.key)
	}
	cmd.MarkFlagsMutuallyExclusive(flags...)
}

// chooseForge returns the forge that a flag asks for, or else guesses one, or returns nil. It
// makes no call. The remote's address counts for more than files, which a mirror has too.
func chooseForge(cmd *cobra.Command, d draft) *forgeKind {
	for _, kind := range forgeKinds {
		if asked, _ := cmd.Flags().GetBool(kind.key); asked {
			return kind
		} else if cmd.Flags().Changed(kind.key) {
			return nil
		}
	}
	site, repository := config.GitHubLocation(d.repo)
	byAddress := func(k *forgeKind) bool { return k.sites.MatchString(site) }
	byFiles := func(k *forgeKind) bool {
		return slices.ContainsFunc(k.files, func(file string) bool { return slices.Contains(d.files, file) })
	}
	for _, suggests := range []func(*forgeKind) bool{byAddress, byFiles} {
		for _, kind := range forgeKinds {
			if depth := strings.Count(repository, "/"); suggests(kind) && (depth == 1 || depth > 1 && kind.nested) {
				return kind
			}
		}
	}
	return nil
}
