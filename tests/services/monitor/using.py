"""What a user does on the page."""


def publish(service, files, **sighting):
    ids = [service.publish(data, **({"source": f"outlet-{index}"} | sighting)) for index, data in enumerate(files)]
    service.settle()
    return ids


def open_group(page, service, image_id):
    page.goto(f"{service.url}/#/groups/{service.image(image_id)['group_id']}?image={image_id}")


def upload(page, data, name="mine.jpg"):
    with page.expect_file_chooser() as chooser:
        page.locator("main button.primary").first.click()
    chooser.value.set_files({"name": name, "mimeType": "image/jpeg", "buffer": data})


def press(place, label):
    place.get_by_role("button", name=label, exact=True).click()


def confirm(page, verb, **typed):
    dialog = page.get_by_role("dialog")
    for name, text in typed.items():
        control = dialog.locator(f"[name={name}]")
        control.select_option(label=text) if name == "verdict" else control.fill(text)
    press(dialog, verb)


def card(page, name):
    return page.get_by_role("treeitem").filter(has_text=name)


def sign_in(page, token):
    page.get_by_label("Access token").fill(token)
    press(page, "Sign in")


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
