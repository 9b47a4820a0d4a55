package backup

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A backup is one line of text that gives its format. After that comes a gzip stream, whose
// checksum covers all the rest: a header and then chunks, in the encoding of package gob.
// The names of their fields are therefore part of the format.
const (
	firstLine = "SubmitQueue backup, format %d\n"
	format    = 1
)

var errNotABackup = errors.New("it is not a backup that sq backup made, or its first line is damaged")

// A fileWriter is the sink that writes a backup.
type fileWriter struct {
	encoder  *gob.Encoder
	progress Progress
	rows     int64
}

func (w *fileWriter) begin(_ context.Context, h header) error { return w.encoder.Encode(h) }

func (w *fileWriter) add(_ context.Context, c chunk) error {
	w.progress(c.Table.Name, c.Done, c.Total)
	w.rows += int64(len(c.Values) / len(c.Table.Fields))
	return w.encoder.Encode(c)
}

// writeFile gives fill a sink, and counts the rows. The file appears whole or not at all,
// and only its owner may read it.
func writeFile(path string, progress Progress, fill func(sink) error) (rows int64, err error) {
	if err := checkReplaceable(path); err != nil {
		return 0, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return 0, fmt.Errorf("cannot write in %s: %w", filepath.Dir(path), failure.Err)
	} else if err != nil {
		return 0, err
	}
	defer func() {
		if _ = file.Close(); err != nil {
			_ = os.Remove(file.Name())
		}
	}()
	buffered := bufio.NewWriter(file)
	fmt.Fprintf(buffered, firstLine, format)
	zip, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // only a bad level is an error
	w := &fileWriter{encoder: gob.NewEncoder(zip), progress: progress}
	if err := fill(w); err != nil {
		return 0, err
	}
	if err := errors.Join(zip.Close(), buffered.Flush(), file.Sync()); err != nil {
		return 0, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return 0, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return 0, err
	}
	return w.rows, errors.Join(dir.Sync(), dir.Close())
}

// checkReplaceable refuses a path that holds anything but an earlier backup or an empty file.
func checkReplaceable(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file; name a file to write", path)
	case info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := readFormat(bufio.NewReader(file)); err != nil {
		return fmt.Errorf("%s exists and is not a backup, so it is not replaced", path)
	}
	return nil
}

func readFormat(in *bufio.Reader) (number int, _ error) {
	line, err := in.ReadSlice('\n')
	if errors.As(err, new(*fs.PathError)) {
		return 0, err
	}
	if _, err := fmt.Sscanf(string(line), firstLine, &number); err != nil || number < 1 {
		return 0, errNotABackup
	}
	return number, nil
}

// readFile gives a sink all of a backup. It reads the file to its end first, so that the
// sink gets nothing of a damaged one.
func readFile(ctx context.Context, file *os.File, to sink) error {
	zip, err := openStream(file)
	if err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, zip); err != nil {
		return damaged(err)
	}
	if zip, err = openStream(file); err != nil {
		return err
	}
	decoder, h := gob.NewDecoder(zip), header{}
	if err := decoder.Decode(&h); err != nil {
		return damaged(err)
	}
	if err := to.begin(ctx, h); err != nil {
		return err
	}
	for {
		var c chunk
		if err := decoder.Decode(&c); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(err)
		}
		if err := to.add(ctx, c); err != nil {
			return err
		}
	}
}

// openStream checks the first line, and returns what follows it.
func openStream(file *os.File) (io.Reader, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, fmt.Errorf("it is read twice, so it must be a regular file: %w", err)
	}
	in := bufio.NewReader(file)
	if number, err := readFormat(in); err != nil {
		return nil, err
	} else if number > format {
		return nil, fmt.Errorf("a newer release made it, in format %d, and this one reads format %d; restore it with that release", number, format)
	}
	zip, err := gzip.NewReader(in)
	if err != nil {
		return nil, damaged(err)
	}
	return zip, nil
}

func damaged(cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return errors.New("it is damaged: it ends too soon")
	}
	return fmt.Errorf("it is damaged: %w", cause)
}
