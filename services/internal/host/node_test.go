package host

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/services/config"
)

func TestTheAdvertisedAddress(t *testing.T) {
	const fleet = "mysql://db/sq"
	interfaces := func() (all []net.Addr, _ error) {
		for _, ip := range []string{"127.0.0.1", "fe80::1", "2001:db8::1", "192.0.2.1", "192.0.2.2"} {
			all = append(all, &net.IPNet{IP: net.ParseIP(ip)})
		}
		return all, nil
	}
	for _, c := range []struct{ database, advertise, listening, want string }{
		{fleet, "", "127.0.0.1:81", "127.0.0.1:81"},
		{fleet, "", "[::]:81", "192.0.2.1:81"},
		{config.SQLite, "", "0.0.0.0:81", "127.0.0.1:81"},
		{fleet, "runway.example", "[::]:81", "runway.example:81"},
		{fleet, "runway.example:82", "[::]:81", "runway.example:82"},
		{fleet, "2001:db8::2", "[::]:81", "[2001:db8::2]:81"},
		{fleet, "none", "[::]:81", ""},
	} {
		assert.NoError(t, config.CheckAdvertise(c.advertise))
		assert.Equal(t, c.want, advertised(&config.Config{Database: c.database, Advertise: c.advertise}, c.listening, interfaces), c)
	}
	for _, address := range []string{"0.0.0.0", ":7070", "host:0", "host:http", "http://host", "a b"} {
		assert.ErrorContains(t, config.CheckAdvertise(address), "must be a host", address)
	}
}
