package testserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	// templateName changes with the template's contents, so that older caches are left aside.
	templateName = "data-template-1"
	zoneInfo     = "/usr/share/zoneinfo"
)

// template returns an initialised data directory, made once per installation: copying one takes
// milliseconds where initialising takes seconds.
func (s *Server) template() (string, error) {
	dir := filepath.Join(filepath.Dir(s.bin), templateName)
	unlock, err := lockFile(dir + ".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if exists(dir) {
		return dir, nil
	}

	seed, err := newServer(s.tool)
	if err != nil {
		return "", err
	}
	defer seed.destroy()
	if err := seed.initialise(); err != nil {
		return "", fmt.Errorf("initialising %s: %w", s.Flavor, err)
	}
	unfinished := dir + ".unfinished"
	if err := errors.Join(os.RemoveAll(unfinished), os.CopyFS(unfinished, os.DirFS(seed.Dir))); err != nil {
		return "", err
	}
	return dir, os.Rename(unfinished, dir)
}

func (s *Server) initialise() error {
	flags := s.Flavor.storageFlags(s.Dir)
	install := exec.Command(s.Flavor.daemon(s.bin), append(flags, "--initialize-insecure")...)
	if s.Flavor == MariaDB {
		install = exec.Command(s.besideClient("mariadb-install-db"),
			append(flags, "--auth-root-authentication-method=normal", "--skip-test-db")...)
	}
	if s.tool == MariaDB118 {
		install.Args = append(install.Args, "--basedir="+filepath.Dir(filepath.Dir(install.Path)))
	}
	if err := run(install); err != nil {
		return err
	}

	s.User, s.Password = "root", ""
	if err := s.open(); err != nil {
		return err
	}
	if err := s.launch([]string{"--skip-log-bin", "--skip-networking"}); err != nil {
		return err
	}
	_, err := s.DB.ExecContext(context.Background(), fmt.Sprintf(
		"CREATE USER '%[1]s'@'%%' IDENTIFIED BY '%[2]s'; GRANT ALL ON *.* TO '%[1]s'@'%%' WITH GRANT OPTION", user, password))
	if err := errors.Join(err, s.loadTimeZones(), s.shutDown()); err != nil {
		return err
	}
	// Without auto.cnf each copy draws its own server_uuid.
	return os.RemoveAll(filepath.Join(s.Dir, "auto.cnf"))
}

func (s *Server) loadTimeZones() error {
	converter := "mysql_tzinfo_to_sql"
	if s.Flavor == MariaDB {
		converter = "mariadb-tzinfo-to-sql"
	}
	statements, err := exec.Command(s.besideClient(converter), zoneInfo).Output()
	if err != nil {
		return fmt.Errorf("converting %s (is tzdata installed?): %w", zoneInfo, err)
	}
	return s.runClient(bytes.NewReader(statements), "mysql")
}

// besideClient finds a program in the real installation. MariaDB's bin directory holds only links,
// and its scripts look for their data relative to their own path.
func (s *Server) besideClient(program string) string {
	if client, err := filepath.EvalSymlinks(filepath.Join(s.bin, "mariadb")); err == nil {
		return filepath.Join(filepath.Dir(client), program)
	}
	return filepath.Join(s.bin, program)
}
