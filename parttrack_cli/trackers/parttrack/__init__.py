"""The tracker of Yao, Shi, Shen, Zhang and van den Hengel, CVPR 2013. See docs/tracker.md."""
