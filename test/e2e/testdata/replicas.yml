services:
  gateway: {scale: 2}
  orchestrator: {scale: 2}
  runway: {scale: 2}
# A queue's transactions take turns, and each waits for the disk. On a disk that
# other work keeps busy, those at the back would run out of time.
volumes:
  mysql:
    driver_opts: {type: tmpfs, device: tmpfs}
