package testreport

import (
	"archive/zip"
	"bytes"
	"path"
)

// ReadZip reads the reports in an archive. A pattern may give a file's path in the archive,
// or that path with the archive's name as its first directory. Nothing is written to disk, and
// a file counts towards the limit with its unpacked size.
func (c *Collector) ReadZip(name string, data []byte, patterns Patterns) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		c.Problemf("%s was not read: %v", name, err)
		return
	}
	for _, file := range archive.File {
		full := path.Join(name, file.Name)
		if !file.Mode().IsRegular() || !patterns.Match(file.Name) && !patterns.Match(full) || !c.Admit(full, int64(file.UncompressedSize64)) {
			continue
		}
		content, err := file.Open()
		if err != nil {
			c.Problemf("%s was not read: %v", full, err)
			continue
		}
		c.Read(full, content)
		content.Close()
	}
}
