// Package browser opens a page in the user's browser.
package browser

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
)

// Open fails where a browser would not be in front of the user.
func Open(address string) error {
	opener := os.Getenv("BROWSER")
	switch {
	case opener != "":
	case os.Getenv("SSH_CONNECTION") != "":
		return errors.New("this is a remote session")
	case runtime.GOOS == "darwin":
		opener = "open"
	case os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "":
		return errors.New("there is no display")
	default:
		opener = "xdg-open"
	}
	browser := exec.Command(opener, address)
	if err := browser.Start(); err != nil {
		return err
	}
	return browser.Process.Release()
}
