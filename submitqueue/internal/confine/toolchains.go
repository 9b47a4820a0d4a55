package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/internal/environ"
)

// PathVariables each name a toolchain or certificates, which a command may read.
var PathVariables = []string{
	"GOROOT", "JAVA_HOME", "VIRTUAL_ENV", "PYENV_ROOT", "RBENV_ROOT", "RUSTUP_HOME", "ASDF_DATA_DIR",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
}

// ToolchainVariables returns the variables that lead tools on the PATH back to what they
// installed in the server's home. They would look for it in the command's own HOME.
func ToolchainVariables(env []string, home string) (variables []string) {
	path := filepath.SplitList(environ.Lookup(env, "PATH"))
	for _, tool := range []struct{ onPath, installed, variable, value string }{
		{".cargo/bin", ".rustup", "RUSTUP_HOME", ".rustup"},
		{".asdf/shims", ".asdf", "ASDF_DATA_DIR", ".asdf"},
		{".local/bin", ".local/lib", "PYTHONUSERBASE", ".local"},
	} {
		if environ.Lookup(env, tool.variable) == "" && slices.Contains(path, filepath.Join(home, tool.onPath)) && exists(filepath.Join(home, tool.installed)) {
			variables = append(variables, tool.variable+"="+filepath.Join(home, tool.value))
		}
	}
	return variables
}

// addToolchains makes the programs on the PATH readable, with the installations that they are part of.
func (v *view) addToolchains(r Rules) {
	t := toolchains{v, RealPaths(r.Home)}
	// Links in a writable directory may have been planted by an earlier command.
	trusted := func(path string) []string {
		if !filepath.IsAbs(path) || anyContains(r.Write, filepath.Clean(path)) || v.canWrite(filepath.Clean(path)) {
			return nil
		}
		return slices.DeleteFunc(RealPaths(path), v.canWrite)
	}
	for _, name := range PathVariables {
		for _, path := range trusted(environ.Lookup(r.Env, name)) {
			t.addInstallation(path)
		}
	}
	var dirs []string
	for _, entry := range filepath.SplitList(environ.Lookup(r.Env, "PATH")) {
		dirs = append(dirs, trusted(entry)...)
	}
	dirs = slices.DeleteFunc(dirs, func(dir string) bool { return slices.Contains(programDirs, dir) })
	for _, dir := range dirs {
		t.addParentOf(dir)
		t.add(dir)
	}
	for _, dir := range dirs {
		t.addLinkedPrograms(dir)
	}
}

type toolchains struct {
	*view
	// home has the server's home, if that exists.
	home []string
}

func (t toolchains) containsHome(dir string) bool {
	return dir == "/" || slices.ContainsFunc(t.home, func(home string) bool { return Contains(dir, home) })
}

// add reports whether it made path readable.
func (t toolchains) add(path string) bool {
	if t.canRead(path) || t.containsHome(path) {
		return false
	}
	t.read = append(t.read, path)
	return true
}

// addInstallation adds a directory, without the files at its top that tend to hold credentials.
func (t toolchains) addInstallation(dir string) {
	if !t.add(dir) {
		return
	}
	entries, _ := os.ReadDir(dir) // it may be a file
	for _, entry := range entries {
		if name := entry.Name(); name[0] == '.' || strings.HasPrefix(name, "credentials") {
			t.hidden = append(t.hidden, filepath.Join(dir, name))
		}
	}
}

// addParentOf adds the installation that a directory of programs belongs to. A parent such as
// ~/.pyenv is one, because it has libraries too. ~/.docker is not, and ~/.local holds much else.
func (t toolchains) addParentOf(programs string) {
	parent := filepath.Dir(programs)
	libraries := RealPaths(filepath.Join(parent, "lib"), filepath.Join(parent, "libexec"))
	switch {
	case len(libraries) == 0 || !slices.Contains([]string{"bin", "sbin", "shims"}, filepath.Base(programs)):
	case t.containsHome(parent) || filepath.Base(parent) == ".local":
		for _, dir := range libraries {
			t.add(dir)
		}
	default:
		t.addInstallation(parent)
	}
}

// addLinkedPrograms adds the programs that the links in dir lead to, as pipx and uv install them.
func (t toolchains) addLinkedPrograms(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		for _, program := range slices.DeleteFunc(RealPaths(filepath.Join(dir, entry.Name())), t.canRead) {
			if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
				t.addParentOf(filepath.Dir(program))
				t.add(program)
			}
		}
	}
}
