"""The checks of the two labs. Students: these files hold the answers, so do not read on."""
