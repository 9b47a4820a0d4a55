package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"

	"github.com/dustin/go-humanize"
)

// Container says what a command runs in. Its keys stand beside the command's.
type Container struct {
	Image string `yaml:"image"`
	// Engine, Memory and CPUs are zero for the defaults.
	Engine string  `yaml:"engine" oneof:"docker podman"`
	Memory string  `yaml:"memory"`
	CPUs   float64 `yaml:"cpus"`
}

// leastMemory catches a limit whose unit was left out.
const leastMemory = 16 * humanize.MiByte

var imageName = regexp.MustCompile(`^[\w\[][\w.:/@\[\]-]*$`)

// MemoryBytes returns Memory as a number, which is 0 for the default.
func (c Container) MemoryBytes() int64 {
	bytes, err := humanize.ParseBytes(c.Memory)
	if err != nil || bytes > math.MaxInt64 {
		return 0
	}
	return int64(bytes)
}

func (b *Build) checkContainer() error {
	switch c := b.Container; {
	case c == Container{}:
		return nil
	case c.Image == "":
		return errors.New("engine, memory and cpus apply to a container, so they need image")
	case b.Command == "":
		return blame("image", errors.New("image is what command runs in, so it needs command"))
	case !imageName.MatchString(c.Image):
		return blame("image", errors.New("image must be the name of an image, such as golang:1.26"))
	case c.Memory != "" && c.MemoryBytes() < leastMemory:
		return blame("memory", fmt.Errorf("memory must be a size of at least %s, such as 4GiB", humanize.IBytes(leastMemory)))
	case c.CPUs != 0 && !(c.CPUs >= 0.01):
		return blame("cpus", errors.New("cpus must be at least 0.01"))
	}
	return nil
}
