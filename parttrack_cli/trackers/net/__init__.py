"""Small pretrained networks: alone as `net`, and joined with `plus` as `plus-net`."""
